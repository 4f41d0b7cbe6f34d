"""Rows, which gain a column for each one that is translated."""
