"""Evaluators that ask a model, and the client they ask through."""
