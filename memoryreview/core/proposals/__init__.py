"""Proposals and their revisions. Decisions on them are made in `review`."""
