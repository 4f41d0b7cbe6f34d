"""One small reader and writer for each format, and jobs that survive an interruption."""
