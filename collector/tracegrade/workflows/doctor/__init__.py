"""Says what arrives from each service, what is missing, and which setting fixes it."""
