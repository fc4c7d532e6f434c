"""Does memory help, as episodes arrive? docs/explanation/stream-experiment.md has the method."""
