"""The hook: it recalls at a prompt and records at a stop. It never fails the agent."""

import json
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ..errors import Refused, Unavailable
from ..masking import Masker
from . import home
from .connection import Connection, find_connection
from .session import locked_state, spool_new_lines, state_file, tidy
from .spool import Spool
from .tools import TOOLS, Json
from .transcript import wait_for_reply

_RECALL_TIMEOUT = 2
_QUERY_CHARACTERS = 8000
# How long a hook goes on sending what was spooled. The user is waiting at a prompt.
_SENDING_SECONDS = {"start": 0.1, "prompt": 0.1, "stop": 1}


def run_hook(arguments: list[str]) -> None:
    """`arguments` are `[TOOL] [--family FAMILY]`. The event is on standard input."""
    try:
        family = dict(pairwise(arguments)).get("--family")
        tool = arguments[0] if arguments and arguments[0] != "--family" else "claude-code"
        if output := handle(tool, family, json.load(sys.stdin.buffer)):
            print(json.dumps(output))
    except Exception as error:
        with suppress(OSError, RuntimeError):
            home.log(f"The hook failed: {error!r}")


def handle(tool: str, family: str | None, event: Json) -> Json | None:
    step = TOOLS[tool].events.get(event["hook_event_name"])
    folder = Path(event.get("cwd") or next(iter(event.get("workspace_roots", ())), "")).absolute()
    if step is None or (connection := find_connection(folder, family)) is None:
        return None
    session = event.get("conversation_id") or event["session_id"]
    spool, output = Spool(connection), None
    with locked_state(state_file(spool, tool, session)) as state:
        state |= {"tool": tool, "session": session}
        state["transcript"] = event.get("transcript_path") or state.get("transcript")
        state["metadata"] |= {"project": Path(connection.folder or folder).name}
        state["metadata"] |= {"model": event["model"]} if event.get("model") else {}
        if step == "stop":
            _record(state, spool, event)
        elif (output := _recall(state, connection, event)) is None:
            return None
    if step == "stop":
        tidy(spool)
    spool.send(_SENDING_SECONDS[step])
    return output


def _recall(state: Json, connection: Connection, event: Json) -> Json | None:
    """Return what to tell the tool, or None if the server is down."""
    prompt = Masker().text(event["prompt"])[:_QUERY_CHARACTERS] if "prompt" in event else None
    state["recalls"] = [*state["recalls"][-99:], recall := {"prompt": prompt, "receipt": None}]
    body = {"family": connection.family, "query": prompt or "", "session": state["session"]}
    try:
        answer = connection.post("recall", json.dumps(body).encode(), _RECALL_TIMEOUT)
    except (Refused, Unavailable) as error:
        home.log(f"This prompt got no memory. {error}")
        is_lasting = error.status in (401, 403)
        return {"systemMessage": f"memoryreview: {error} Run its `init` again."} if is_lasting else None
    recall["receipt"] = answer["receipt"]
    if not answer["prompt"]:
        return {}
    if prompt is None:
        return {"additional_context": answer["prompt"]}
    return {
        "hookSpecificOutput": {
            "hookEventName": event["hook_event_name"],
            "additionalContext": answer["prompt"],
        }
    }


def _record(state: Json, spool: Spool, event: Json) -> None:
    if (reply := event.get("last_assistant_message")) and state["transcript"]:
        wait_for_reply(Path(state["transcript"]), state["offset"], reply)
    spool_new_lines(state, spool, interrupted=event.get("status") == "aborted")
