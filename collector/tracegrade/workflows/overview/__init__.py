"""The overview: a row for each agent, worst first."""
