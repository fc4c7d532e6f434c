"""Recovers what a user typed while Claude Code was at work, where only its queue has a record of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from memoryreview.ingest.formats.conversations.messages import plain_text
from memoryreview.ingest.formats.values import Json, dig, pick

# Background tasks and other agents use the queue too.
_NOT_TYPED = re.compile(r"<[a-z]+(?:-[a-z]+)+[ >]")


@dataclass
class Queue:
    _waiting: list[str] = field(default_factory=list)
    # Since Claude's last line: what left the queue for the running turn, and what has a line of its own.
    _absorbed: list[tuple[str, Json]] = field(default_factory=list)
    _logged: set[str] = field(default_factory=set)

    def lines_for(self, line: Json) -> Iterator[Json]:
        """Yield the line. Before a reply, first yield a line for each message that has none."""
        if line.get("type") == "queue-operation":
            self._apply(line)
        elif line.get("type") == "assistant" and not line.get("isSidechain"):
            yield from self.missing_lines()
        elif self._waiting or self._absorbed:
            self._logged.add(plain_text(dig(line, "attachment", "prompt") or dig(line, "message", "content")))
        yield line

    def missing_lines(self) -> Iterator[Json]:
        for text, line in self._absorbed:
            if text not in self._logged:
                queued = {"type": "queued_command", "prompt": text, "isMeta": bool(_NOT_TYPED.match(text))}
                yield pick(line, "sessionId", "timestamp") | {"type": "attachment", "attachment": queued}
        self._absorbed, self._logged = [], set()

    def _apply(self, line: Json) -> None:
        operation, text = line.get("operation"), plain_text(line.get("content"))
        if operation == "enqueue":
            self._waiting.append(text)
        elif operation == "popAll":
            # The user took the messages back.
            self._waiting.clear()
        elif operation in ("dequeue", "remove"):
            # Older versions give no reason, and do not say which message left.
            text = text or next(iter(self._waiting), "")
            if text in self._waiting:
                self._waiting.remove(text)
            if operation == "remove" and line.get("reason") in (None, "absorbed_mid_turn"):
                self._absorbed.append((text, line))
