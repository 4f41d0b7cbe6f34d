"""Who guesses the next tokens, and how far."""
