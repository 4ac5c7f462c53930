"""What a person asks for: scoring files, exports, the gate, calibration, rescoring, diagnosis and erasure."""
