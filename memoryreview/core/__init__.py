"""The domain that everything else builds on: accounts, families, episodes, memories, proposals, the log."""
