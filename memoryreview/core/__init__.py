"""The things that everything else works on: accounts, families, episodes, memories, proposals and the log."""
