"""Everything that changes a proposal or a memory. This is the only package that writes versions.

A decision on a proposal passes through these modules in order: `decide_proposal` checks the role and opens
a `checked_write`, `apply_decision` works out the changes, `staleness` and `gate` may refuse them, and
`record_decision` writes them through `core.memories.writer`.
"""
