"""Other frameworks' memory interfaces, over the client. They do not load Django. See docs/how-to/adapters.md."""
