"""The user's own folder for hooks, outside every repository. It holds tokens and unsent transcripts."""

import json
import os
import time
from pathlib import Path
from typing import Any

# Relative to the user's home. It is fixed, because the settings that a team shares name it.
FOLDER = ".local/state/memoryreview"
_LOG_BYTES = 200_000


def folder(*names: str) -> Path:
    path = Path.home() / FOLDER
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.joinpath(*names).mkdir(parents=True, exist_ok=True)
    return path.joinpath(*names)


def read_json(path: Path, default: Any) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return default


def write_json(path: Path, value: Any) -> None:
    """Write all of it or nothing, for the user's eyes only."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(value))
    draft.replace(path)


def log(message: str) -> None:
    path = folder() / "hook.log"
    if path.exists() and path.stat().st_size > _LOG_BYTES:
        path.replace(path.with_suffix(".log.old"))
    with path.open("a", errors="replace") as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {' '.join(message.split())}\n")
