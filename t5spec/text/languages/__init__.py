"""Languages: their names, their letters, and how a model is asked for one."""
