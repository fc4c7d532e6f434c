"""The figures in docs/explanation/performance.md."""
