"""Spans that agents send as they run: `receiving` stages them, and `flushing` records each quiet trace."""
