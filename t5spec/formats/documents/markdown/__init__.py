"""Markdown: its tree is read by blocks, then inline, and written back."""
