"""Teaches a target people's translations, and its draft the target's. `train.py` has the order."""
