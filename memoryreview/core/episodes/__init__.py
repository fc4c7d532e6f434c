"""Episodes: the evidence."""
