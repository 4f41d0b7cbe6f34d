"""Formats whose text lies within a structure: each finds passages, and changes nothing else."""
