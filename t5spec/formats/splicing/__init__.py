"""Changes the passages of a file, and leaves all its other bytes."""
