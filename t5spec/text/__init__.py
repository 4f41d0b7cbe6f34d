"""Text in, text out: what lies between real text and a model that reads one clean sentence."""
