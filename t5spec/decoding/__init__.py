"""Tokens in, tokens out. `batch.py` holds the one decoding loop."""
