"""The coding agents, and how their hooks differ."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
# "start" and "prompt" recall. "stop" records.
Step = Literal["start", "prompt", "stop"]


class Tool(NamedTuple):
    title: str
    # The server's name for the format of its transcripts.
    format: str
    settings_file: str
    events: dict[str, Step]
    # Whether the server reads this line of a transcript. The others stay on this machine.
    is_needed: Callable[[Json], bool] = lambda line: True
    # The unit of a hook's timeout in the settings file.
    ticks_per_second: int = 1
    # What the user has to do before the tool runs the hooks.
    next_step: str = ""


def _kind(value: Any) -> Any:
    return value.get("type") if isinstance(value, dict) else None


TOOLS = {
    "claude-code": Tool(
        "Claude Code",
        "claude-code",
        ".claude/settings.json",
        {"UserPromptSubmit": "prompt", "Stop": "stop", "SessionEnd": "stop"},
        lambda line: (
            _kind(line) in ("user", "assistant", "system")
            or _kind(line.get("attachment")) == "queued_command"
        ),
        next_step="Start `claude` in this folder.",
    ),
    "codex": Tool(
        "Codex",
        "codex",
        ".codex/hooks.json",
        {"UserPromptSubmit": "prompt", "Stop": "stop", "SessionEnd": "stop"},
        lambda line: _kind(line) == "response_item" or _kind(line.get("payload")) == "turn_aborted",
        next_step="Start `codex` in this folder, and trust the new hooks under /hooks, or it skips them.",
    ),
    "gemini": Tool(
        "Gemini CLI",
        "gemini-cli",
        ".gemini/settings.json",
        {"BeforeAgent": "prompt", "AfterAgent": "stop", "SessionEnd": "stop"},
        ticks_per_second=1000,
        next_step="Start `gemini` in this folder, and trust the folder if it asks.",
    ),
    "cursor": Tool(
        "Cursor",
        "cursor",
        ".cursor/hooks.json",
        {"sessionStart": "start", "stop": "stop", "sessionEnd": "stop"},
        next_step="Open a new chat in Cursor. It takes memory only when a chat starts.",
    ),
}
