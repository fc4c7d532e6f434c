"""Serves memory to agents. This is the hot path, and a plain recall writes nothing.

A request enters at `layers.recall`. `serve_memories` then gets the family's indexes from `cache`, `ranking`
orders their entries, `budget` takes those that fit, and `prompt` formats them.
"""
