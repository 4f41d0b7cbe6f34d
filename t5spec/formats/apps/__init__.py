"""Apps' messages, in files of one language each. `monolingual.py` has what they share."""
