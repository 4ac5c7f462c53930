"""Runs slow evaluators from a durable queue of their own, so that they delay nothing else."""
