"""Says which failures belong together, for the store, filters and mutes alike."""
