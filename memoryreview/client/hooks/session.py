"""What the hooks remember of one session: how much of its transcript is spooled, and its receipts."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import home
from .spool import Spool, name_for
from .tools import TOOLS, Json
from .transcript import new_lines

# A session that is silent for this long in the middle of a request was killed, and will run no last hook.
_ABANDONED_AFTER = 3600
_FORGOTTEN_AFTER = 30 * 24 * 3600


def state_file(spool: Spool, tool: str, session: str) -> Path:
    return home.folder("sessions", spool.folder.name) / f"{name_for(tool, session)}.json"


@contextmanager
def locked_state(path: Path) -> Iterator[Json]:
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = home.read_json(path, {"offset": 0, "recalls": [], "metadata": {}})
        yield state
        home.write_json(path, state)


def spool_new_lines(state: Json, spool: Spool, *, interrupted: bool = False) -> None:
    tool = TOOLS[state["tool"]]
    lines, end = new_lines(Path(state.get("transcript") or ""), state["offset"], tool)
    if lines:
        fields = {name: state[name] for name in ("session", "offset", "recalls", "metadata")}
        spool.add(
            fields
            | {
                "format": tool.format,
                "family": spool.connection.family,
                "lines": lines,
                "interrupted": interrupted,
            }
        )
        # A recall with no prompt holds for the whole session.
        state["recalls"] = [each for each in state["recalls"] if each["prompt"] is None]
    state["offset"] = end


def tidy(spool: Spool) -> None:
    """Spool the last request of each session that was killed, and forget old sessions."""
    for path in home.folder("sessions", spool.folder.name).glob("[!.]*.json"):
        if (idle := time.time() - path.stat().st_mtime) < _ABANDONED_AFTER:
            continue
        if _was_killed(home.read_json(path, {})):
            with locked_state(path) as state:
                spool_new_lines(state, spool)
                state["recalls"] = []
        elif idle > _FORGOTTEN_AFTER:
            path.unlink()
            path.with_suffix(".lock").unlink(missing_ok=True)


def _was_killed(state: Json) -> bool:
    transcript = Path(state.get("transcript") or "")
    is_open = any(each["prompt"] is not None for each in state.get("recalls", ()))
    return is_open and transcript.is_file() and time.time() - transcript.stat().st_mtime > _ABANDONED_AFTER
