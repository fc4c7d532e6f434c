"""Fast, deterministic checks of a proposal. They report findings and decide nothing.

Each check is one module here, listed in `registry`. `base` holds their input and output types, `compare`
compares two texts, and `matching` searches a proposal and its source episodes.
"""
