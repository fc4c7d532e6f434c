"""Drafts proposals from episodes. It files them like any proposer, and decides nothing."""
