"""One translator that many clients use at once."""
