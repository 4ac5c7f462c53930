"""Finds regressions in the scores and behaviour of each agent, and explains them."""
