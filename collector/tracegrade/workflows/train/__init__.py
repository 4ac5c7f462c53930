"""Fits a `learned` evaluator to stored labels, and measures how well it agrees with later ones."""
