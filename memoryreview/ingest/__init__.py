"""Brings data into a project from files, uploads and live traces, and exports it again."""
