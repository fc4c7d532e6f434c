"""Text handling that needs neither Django nor the database."""
