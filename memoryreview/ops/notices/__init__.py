"""Notifies people by webhook, Slack or e-mail of new, failed and overdue proposals."""
