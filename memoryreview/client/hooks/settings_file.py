"""Adds our hooks to a tool's project settings, or takes them out. Everything else there is kept."""

import json
import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import Error
from . import home
from .tools import TOOLS, Json

LAUNCHER = "hook"
_TIMEOUT_SECONDS = 10


class SettingsFile:
    def __init__(self, root: Path, tool: str) -> None:
        self.name, self.tool = tool, TOOLS[tool]
        self.path = root / self.tool.settings_file
        self.text = self.path.read_text("utf-8-sig", "surrogateescape") if self.path.exists() else ""
        self.settings = self._parse()

    def _parse(self) -> Json:
        try:
            settings = json.loads(self.text if self.text.strip() else "{}")
        except ValueError as error:
            raise Error(f"{self.path} is not plain JSON, so it was left alone: {error}.") from error
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict) or not all(
            isinstance(hooks.get(name, []), list) for name in self.tool.events
        ):
            raise Error(
                f'{self.path} was left alone: its "hooks" must be an object with a list for each event.'
            )
        return dict(settings)

    @property
    def family(self) -> str | None:
        """The family that our hooks in this file name, if there are any."""
        for event in self.tool.events:
            for entry in self.settings.get("hooks", {}).get(event, ()):
                for hook in filter(_is_ours, _hooks_in(entry)):
                    return dict(pairwise(shlex.split(hook["command"]))).get("--family")
        return None

    def add(self, family: str) -> None:
        # The launcher is each user's own, so this does nothing for a teammate who has not run `init`.
        command = (
            f'"$HOME/{home.FOLDER}/{LAUNCHER}" {self.name} --family {shlex.quote(family)} 2>/dev/null || true'
        )
        hook = {
            "type": "command",
            "command": command,
            "timeout": _TIMEOUT_SECONDS * self.tool.ticks_per_second,
        }
        is_cursor = self.name == "cursor"
        if is_cursor:
            self.settings.setdefault("version", 1)
        hooks = self.settings.setdefault("hooks", {})
        for event in self.tool.events:
            entry = hook if is_cursor else {"hooks": [hook]}
            if entry not in hooks.get(event, ()):
                hooks[event] = [*_without_ours(hooks.get(event, [])), entry]
        self._save()

    def remove(self) -> None:
        hooks = self.settings.get("hooks", {})
        for event in self.tool.events.keys() & hooks.keys():
            hooks[event] = _without_ours(hooks[event])
            if not hooks[event]:
                del hooks[event]
        if not hooks:
            self.settings.pop("hooks", None)
        if self.settings.keys() <= {"version"}:
            self.path.unlink()
        else:
            self._save()

    def _save(self) -> None:
        if self.text.strip() and self.settings == json.loads(self.text):
            return
        indent = found[1] if (found := re.search(r"\n([ \t]+)\S", self.text)) else 2
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(
            json.dumps(self.settings, indent=indent, ensure_ascii=False) + "\n", "utf-8", "surrogateescape"
        )


def _hooks_in(entry: Any) -> list[Any]:
    """An entry is one hook for Cursor, and a group of hooks for the others."""
    return entry["hooks"] if isinstance(entry, dict) and isinstance(entry.get("hooks"), list) else [entry]


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and f"{home.FOLDER}/{LAUNCHER}" in str(hook.get("command"))


def _without_ours(entries: list[Any]) -> list[Any]:
    kept = []
    for entry in entries:
        others = [hook for hook in _hooks_in(entry) if not _is_ours(hook)]
        if others == _hooks_in(entry):
            kept.append(entry)
        elif others:
            kept.append(entry | {"hooks": others})
    return kept
