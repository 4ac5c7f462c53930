"""Whether each tool call worked, and whether the agent recovered from those that did not."""
