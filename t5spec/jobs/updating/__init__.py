"""The second round: what of an output stays, what is translated again, and what is remembered."""
