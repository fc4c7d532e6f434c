"""Tells people outside the app that proposals are new, failed or overdue."""
