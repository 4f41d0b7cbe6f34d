"""LibreTranslate's API, and what our page needs beyond it."""
