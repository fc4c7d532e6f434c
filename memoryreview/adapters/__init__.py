"""Other frameworks' memory interfaces, over the client. See docs/how-to/adapters.md."""
