"""A second opinion: a language model reads a proposal in the background. It informs, and never blocks."""
