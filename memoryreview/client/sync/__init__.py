"""Keeps the files that a coding agent reads in step with a family's approved memory."""
