"""Compares one text with another by its words, in English and Chinese, with no model."""
