"""Turns one line of a Claude Code transcript into messages.

Much of what is logged in the user's role is not the user's. It gets its true role here, or the checks would
take a command's output for something that the user said.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from memoryreview.ingest.formats.conversations.tasks import split_context
from memoryreview.ingest.formats.conversations.values import Json, as_list, as_word, dig, picked
from memoryreview.lib.text.conversation import Message, as_text

COMMAND = "command"

_OUTPUT = re.compile(r"<(?:(?:local-command|bash)-std(?:out|err)|task-notification)>")
_OUTPUT_MARKUP = re.compile(r"</?(?:local-command|bash)-std(?:out|err)>|\x1b\[[0-9;]*m")


def messages_in(line: Json) -> list[Message]:
    return [message | picked(line, "timestamp") for message in _messages(line)]


def _messages(line: Json) -> Iterator[Message]:
    kind, content = as_word(line.get("type")).lower(), dig(line, "message", "content")
    if kind == "assistant" and content:
        made_up = line.get("isApiErrorMessage") or dig(line, "message", "model") == "<synthetic>"
        reply = picked(line["message"], "id", "model", "usage")
        yield {"role": "system" if made_up else "assistant", "content": _blocks(content)} | reply
    elif kind == "user":
        yield from _from_user(content, by_harness=bool(line.get("isMeta") or line.get("isCompactSummary")))
    elif kind == "system" and line.get("content"):
        yield {"role": "system", "content": _OUTPUT_MARKUP.sub("", as_text(line["content"]))}
    elif dig(line, "attachment", "type") == "queued_command":
        # What the user typed while Claude was at work.
        queued = line["attachment"]
        by_harness = bool(queued.get("isMeta")) or dig(queued, "origin", "kind") not in (None, "human")
        yield from _from_user(queued.get("prompt"), by_harness=by_harness)


def _blocks(content: Any) -> list[Json]:
    return [block if isinstance(block, dict) else _text_block(as_text(block)) for block in as_list(content)]


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _from_user(content: Any, *, by_harness: bool) -> Iterator[Message]:
    parts = (part for block in _blocks(content) for part in _attributed(block, by_harness))
    for author, run in groupby(parts, itemgetter(0)):
        yield author | {"content": [block for _, block in run]}


def _attributed(block: Json, by_harness: bool) -> Iterator[tuple[Json, Json]]:
    if block.get("type") != "text":
        yield {"role": "user"}, block
        return
    added, said = split_context(as_text(block.get("text")))
    if added:
        yield {"role": "system"}, _text_block(added)
    if _OUTPUT.match(said):
        yield {"role": "tool", "name": "output"}, _text_block(_OUTPUT_MARKUP.sub("", said))
    elif command := _command(said):
        yield {"role": "user", "name": COMMAND}, _text_block(command)
        if expansion := _inside(said, "command-contents"):
            yield {"role": "system"}, _text_block(expansion)
    elif said:
        yield {"role": "system" if by_harness else "user"}, _text_block(said)


def _command(text: str) -> str:
    """As the user typed it."""
    if text.startswith("<bash-input>"):
        return f"!{_inside(text, 'bash-input')}"
    if text.startswith("<command-") and (name := _inside(text, "command-name")):
        return f"/{name.lstrip('/')} {_inside(text, 'command-args')}".strip()
    return ""


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
