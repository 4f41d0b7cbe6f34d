"""An app's messages."""
