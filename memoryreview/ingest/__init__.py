"""Reads files into a project."""
