"""Read-only code that prepares data for templates, including which actions a page offers."""
