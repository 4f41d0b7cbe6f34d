"""How a job survives a kill."""
