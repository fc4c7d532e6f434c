"""The HTTP API. Each route parses its input, checks the caller's role, calls one function and serializes."""
