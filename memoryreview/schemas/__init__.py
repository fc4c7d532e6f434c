"""What callers may send. The API, the pages and the importers all validate through these."""
