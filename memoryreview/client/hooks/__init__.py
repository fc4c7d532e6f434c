"""Hooks for coding agents: see docs/reference/hooks.md.

A hook runs at every prompt and has to start fast, so `run` and its imports use only the standard library.
"""
