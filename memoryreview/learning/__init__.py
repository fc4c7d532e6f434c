"""Consolidation: drafts proposals from episodes. It submits them like any proposer and decides nothing."""
