"""Other frameworks' memory interfaces, built on the client. See docs/how-to/adapters.md."""
