"""Evaluators that run a Hugging Face model on the CPU. They need the `local` extra."""

from tracegrade_evals.local.classifier import ModelEvaluator

__all__ = ["ModelEvaluator"]
