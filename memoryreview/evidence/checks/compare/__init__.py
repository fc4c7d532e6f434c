"""Compares two texts by their words, in English and Chinese, with no model.

`tokenizer` and `lexicon` turn text into words, which are then parsed into passages. `relations` decides
whether one memory restates or contradicts another, and `losses` finds what a rewrite dropped.
"""
