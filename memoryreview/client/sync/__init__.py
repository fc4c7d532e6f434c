"""Keeps a Claude Code memory folder in step with a family's approved memory."""
