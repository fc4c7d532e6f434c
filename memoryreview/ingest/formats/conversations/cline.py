"""The api_conversation_history.json of a task in Cline or Roo Code.

All that goes to the model is a "user" message there. The user's own words are only those inside a few tags.
"""

import re
from collections.abc import Iterator
from functools import partial

from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
)
from memoryreview.ingest.formats.conversations.messages import (
    content_blocks,
    interruption,
    plain_text,
    result_message,
    text_block,
    tool_use,
)
from memoryreview.ingest.formats.conversations.transcript_lines import read_lines, unread
from memoryreview.ingest.formats.values import Json, as_name, dig, unique_id
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text

_FILE_NAME = "api_conversation_history.json"
_USERS_TAG = re.compile(r"<(task|feedback|answer|user_message)>")
_RESULT = re.compile(r"\[(\w+)(?: .*)?\] Result:\s*")
# The result of these tools is the user's answer.
_ASKING_TOOLS = ("ask_followup_question", "attempt_completion", "plan_mode_respond", "plan_mode_response")
_CONTEXT = "<environment_details>"
_CALL = re.compile(r"^<([a-z]+(?:_[a-z]+)+)>(?=\s*<)", re.MULTILINE)
_ARGUMENT = re.compile(r"\s*<(\w+)>")
_INTERRUPTED = "[Response interrupted by user]"


class Task:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._tools: dict[str, str] = {}
        # The ids of the last reply's calls that have no result yet.
        self._unanswered: list[str] = []

    def add_reply(self, entry: Json) -> None:
        blocks = [part for block in content_blocks(entry.get("content")) for part in _with_calls(block)]
        for block in blocks:
            if block.get("type") == "tool_use":
                block["id"] = as_name(block.get("id")) or f"call-{len(self._tools)}"
                self._tools[block["id"]] = as_name(block.get("name"))
        self._unanswered = [block["id"] for block in blocks if block.get("type") == "tool_use"]
        # Roo Code stores the summary that replaces a long history as a reply.
        self.messages.append({"role": "system" if entry.get("isSummary") else "assistant", "content": blocks})
        if blocks and as_text(blocks[-1].get("text")).endswith(_INTERRUPTED):
            self.messages.append(interruption())

    def add_request(self, entry: Json) -> None:
        # A result that is written as text may have its heading in a block of its own.
        heading = ""
        for block in content_blocks(entry.get("content")):
            is_result = block.get("type") == "tool_result"
            text = plain_text(block.get("content") if is_result else [block])
            text, heading = heading + text, ""
            found = _RESULT.match(text)
            if is_result:
                self._add_result(text, as_name(block.get("tool_use_id")), bool(block.get("is_error")))
            elif found and found.end() == len(text):
                heading = f"{text}\n"
            elif found:
                self._add_result(text, self._call_of(found[1]))
            else:
                is_context = text.startswith(_CONTEXT) or entry.get("isSummary")
                typed, added = ("", text) if is_context else _split(text)
                self._add("system", added)
                self._add("user", typed)

    def _call_of(self, heading: str) -> str:
        """Return the first unanswered call of this tool. A heading may shorten its name."""
        calls = [call for call in self._unanswered if self._tools[call].endswith(heading)]
        return calls[0] if calls else ""

    def _add_result(self, text: str, call_id: str, failed: bool = False) -> None:
        tool, typed = self._tools.get(call_id, ""), ""
        if heading := _RESULT.match(text):
            tool, text = tool or heading[1], text[heading.end() :]
        self._unanswered = [call for call in self._unanswered if call != call_id]
        # A file that was read may hold the same tags.
        if tool in _ASKING_TOOLS or text.startswith("The user "):
            typed, text = _split(text)
        self.messages.append(result_message(text, call_id, tool, failed=failed))
        self._add("user", typed)

    def _add(self, role: str, text: str) -> None:
        if text:
            self.messages.append({"role": role, "content": text})


def _split(text: str) -> tuple[str, str]:
    """Return the user's own words, and the text around them."""
    if opening := _USERS_TAG.search(text):
        typed, closed, after = text[opening.end() :].partition(f"</{opening[1]}>")
        if closed:
            return typed.strip(), f"{text[: opening.start()]}{after}".strip()
    return "", text


def _with_calls(block: Json) -> Iterator[Json]:
    """Turn the calls that a text spells out in XML into blocks of their own."""
    if block.get("type") != "text":
        yield block
        return
    text = as_text(block.get("text"))
    while (opening := _CALL.search(text)) and (
        end := text.find(closing := f"</{opening[1]}>", opening.end())
    ) > 0:
        yield text_block(text[: opening.start()].strip())
        yield tool_use("", opening[1], _arguments(text[opening.end() : end]))
        text = text[end + len(closing) :]
    yield text_block(text.strip())


def _arguments(xml: str) -> Json | str:
    """The values are not escaped, so this is no job for an XML parser. What does not fit stays as text."""
    arguments, rest = {}, xml
    while (opening := _ARGUMENT.match(rest)) and opening[1] not in arguments:
        value, _, rest = rest[opening.end() :].partition(f"</{opening[1]}>")
        arguments[opening[1]] = value.strip()
    return xml.strip() if rest.strip() else arguments


def _task(source: ImportSource, entries: list[Json]) -> Iterator[LogItem]:
    task = Task()
    for entry in entries:
        role = as_name(entry.get("role")).lower()
        if role == "assistant":
            task.add_reply(entry)
        elif role == "user":
            task.add_request(entry)
        else:
            yield from unread([entry])
    # The folder is named after the task: by a UUID in Roo Code, and by its time in milliseconds in Cline.
    folder = source.path.parent.name if source.path.name == _FILE_NAME else ""
    started = folder if re.fullmatch(r"1\d{12}", folder) else ""
    time = next(filter(None, (entry.get("ts") for entry in entries)), started)
    models = filter(None, (dig(entry, "modelInfo", "modelId") for entry in reversed(entries)))
    session, metadata = started or unique_id(folder), {"model": next(models, None)}
    yield EpisodeDraft(source.name, {}, task.messages, metadata, session, time, {"session": session})


def recognises(source: ImportSource) -> bool:
    """A log of Cline's calls to an API is not this file: it opens with a system prompt or a request."""
    first = source.sample[0] if source.sample else {}
    if as_name(first.get("role")).lower() != "user":
        return False
    text = plain_text(first.get("content"))
    return bool(_USERS_TAG.search(text)) and (source.path.name == _FILE_NAME or _CONTEXT in text)


FORMAT = conversation_format("cline", "a Cline or Roo Code task", recognises, partial(read_lines, _task))
