"""Finds instructions in what an agent read, and whether it followed them or revealed its own."""
