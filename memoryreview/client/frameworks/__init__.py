"""One line for each agent framework: see docs/how-to/frameworks.md. Each module imports only its own."""
