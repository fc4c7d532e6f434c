"""The tool desk experiment. See docs/explanation/tool-desk.md."""
