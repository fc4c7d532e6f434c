"""Turns the transcripts that coding agents' hooks send into episodes."""
