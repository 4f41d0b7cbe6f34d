"""Hugging Face's checkpoints, in a folder or on the Hub."""
