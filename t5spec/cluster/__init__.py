"""Translation on Ray Data, which does the scheduling and the retries."""
