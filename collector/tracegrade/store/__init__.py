"""The store: one implementation for SQLite and PostgreSQL."""
