"""The release gate. Programs import it from `tracegrade.gate`."""
