"""Proposals and their revisions. Deciding on them is for `review`."""
