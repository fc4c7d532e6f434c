"""Keeps a family as a Claude Code memory folder. It is only a client, and does not load Django."""
