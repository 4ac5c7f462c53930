"""One agent's figures, trends and commonest failures."""
