"""The write transaction, the hash chain, and its verification."""
