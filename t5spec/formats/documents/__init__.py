"""Prose, which is replaced where it stands."""
