"""Judges a translated sentence, by its log-probabilities and by its words."""
