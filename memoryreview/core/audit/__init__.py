"""The audit log: the write transaction, the hash chain, and its verification."""
