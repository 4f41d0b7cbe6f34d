"""Translating in context: known pairs that the model reads before a sentence."""
