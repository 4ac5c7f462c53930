"""Evaluators that run a Hugging Face model on the CPU. They need the `local` extra."""
