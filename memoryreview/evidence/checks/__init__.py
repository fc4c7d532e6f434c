"""Fast, deterministic checks of a proposal. They give evidence and decide nothing."""
