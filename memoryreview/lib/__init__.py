"""Helpers that know nothing of the database: text, model calls, errors, limits and the environment."""
