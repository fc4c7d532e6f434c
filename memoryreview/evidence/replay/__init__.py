"""Tries a proposal on held-out cases beside three baselines. It gives evidence and decides nothing."""
