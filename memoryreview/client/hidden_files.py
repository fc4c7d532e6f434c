"""Decides which hidden files the import of a folder reads: coding agents' instructions, and no others."""

import re
from pathlib import Path

_AGENT_FOLDER = r"\.(?:agents|claude|codex|cursor|gemini|github)"
_RULES_FOLDER = rf"{_AGENT_FOLDER}/(?:rules|skills)(?:/[^./][^/]*)*"
_FOLDERS = re.compile(rf"{_AGENT_FOLDER}|{_RULES_FOLDER}")
_FILES = re.compile(
    rf"{_RULES_FOLDER}\.mdc?|{_AGENT_FOLDER}/(?:AGENTS|CLAUDE|GEMINI|copilot-instructions)\.md"
    r"|\.(?:cursor|windsurf|cline)rules"
)


def is_hidden(path: Path, root: Path) -> bool:
    """Return whether to pass over a file or folder that was found under `root`."""
    hidden = re.search(r"(?<![^/])\..*", path.relative_to(root).as_posix(), re.DOTALL)
    return hidden is not None and not (_FOLDERS if path.is_dir() else _FILES).fullmatch(hidden[0])
