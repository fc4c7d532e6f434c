"""Helpers that search a proposal's text and its source episodes, shared by the checks."""
