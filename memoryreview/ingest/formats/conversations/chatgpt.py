"""ChatGPT's data export, in which each conversation is a tree of edits and regenerated answers."""

from collections.abc import Iterator
from typing import Any

from memoryreview.ingest.formats.conversations.branches import OTHER_BRANCHES
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    each_object,
    head_has_keys,
    read_records,
)
from memoryreview.ingest.formats.conversations.messages import call_message, result_message
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_number,
    as_object,
    as_time,
    dig,
    drop_empty,
    first_of,
    pick,
    without,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import Message, as_text, turns

# The text fields of content types that have no `parts`, in reading order.
_TEXT_FIELDS = (
    *("title", "url", "summary", "text", "result", "content"),
    *("user_profile", "user_instructions", "model_set_context", "repo_summary"),
)
_CONTEXT_TYPES = ("user_editable_context", "model_editable_context")
_THINKING_TYPES = ("thoughts", "reasoning_recap")
# o1's reasoning is exported as the output of a tool with this name.
_THINKING_TOOL = "a8km123"
_CITATION_MARKS = ("\ue200", "【")


def recognises(source: ImportSource) -> bool:
    return any(map(_is_conversation, source.sample)) or head_has_keys(source, "mapping", "create_time")


def _is_conversation(record: Json) -> bool:
    return "mapping" in record and ("current_node" in record or "create_time" in record)


def find(source: ImportSource) -> Iterator[LogItem]:
    return each_object(read_records(source), _conversation)


def _conversation(place: str, conversation: Json) -> Iterator[LogItem]:
    nodes = conversation.get("mapping")
    if not isinstance(nodes, dict):
        raise Invalid("This must be an object that holds the conversation's nodes.", field="mapping")
    kept = _messages_in(_branch(nodes, as_name(conversation.get("current_node"))))
    messages = list(_messages(kept))
    non_empty = [message for message in messages if turns([message])]
    own_id = as_name(first_of(conversation, "conversation_id", "id"))
    models = filter(None, (dig(message, "metadata", "model_slug") for message in reversed(kept)))
    metadata = pick(conversation, "title", "gizmo_id") | {
        "conversation_id": own_id,
        "model": next(models, conversation.get("default_model_slug")),
    }
    time = conversation.get("create_time") or next(
        (m["timestamp"] for m in non_empty if "timestamp" in m), None
    )
    yield EpisodeDraft(place, conversation, non_empty, metadata, id=own_id, time=time)
    yield LeftOut(OTHER_BRANCHES, len(_messages_in(list(nodes.values()))) - len(kept))
    yield LeftOut("empty messages", len(messages) - len(non_empty))


def _messages_in(nodes: list[Any]) -> list[Json]:
    return [message for node in nodes if (message := as_object(dig(node, "message")))]


def _branch(nodes: Json, current: str) -> list[Any]:
    """Return the nodes from the root to the message that the user saw last."""
    node_id = current if current in nodes else _newest_leaf(nodes)
    path: Json = {}
    while node_id in nodes:
        if node_id in path:
            raise Invalid("A message here is its own ancestor.", field="mapping")
        path[node_id] = nodes[node_id]
        node_id = as_name(dig(nodes[node_id], "parent"))
    return list(reversed(path.values()))


def _newest_leaf(nodes: Json) -> str:
    parents = {as_name(dig(node, "parent")) for node in nodes.values()}
    leaves = [node_id for node_id in reversed(nodes) if node_id not in parents]
    return max(
        leaves, key=lambda leaf: as_number(dig(nodes[leaf], "message", "create_time")) or 0, default=""
    )


def _messages(branch: list[Json]) -> Iterator[Message]:
    """Convert a branch's messages. Tool calls have no ids, so each result is linked to the call before it."""
    call_id = ""
    for position, exported in enumerate(branch):
        message = _message(exported, f"call-{position}", call_id)
        if message["role"] != "tool":
            call_id = f"call-{position}" if "tool_calls" in message else ""
        time = as_time(exported.get("create_time"))
        yield message | drop_empty({"timestamp": time and time.isoformat()})


def _message(exported: Json, own_call: str, open_call: str) -> Message:
    role, author = as_name(dig(exported, "author", "role")).lower(), as_name(dig(exported, "author", "name"))
    kind, recipient = dig(exported, "content", "content_type"), as_name(exported.get("recipient"))
    text = _text(exported)
    if kind in _THINKING_TYPES or author == _THINKING_TOOL:
        return {"role": "assistant", "content": None, "reasoning_content": text}
    hidden = dig(exported, "metadata", "is_visually_hidden_from_conversation")
    if kind in _CONTEXT_TYPES or (role == "user" and hidden):
        return {"role": "system", "content": text}
    if role == "tool":
        return result_message(text, open_call, author)
    if role == "assistant" and recipient not in ("", "all"):
        return call_message(None, own_call, recipient, text)
    return {"role": role or "system", "content": text}


def _text(exported: Json) -> str:
    notes = as_object(exported.get("metadata"))
    text = _content_text(exported.get("content"))
    text = text or "\n".join(
        map(as_text, drop_empty(as_object(notes.get("user_context_message_data"))).values())
    )
    for reference in map(as_object, as_list(notes.get("content_references"))):
        if (mark := as_text(reference.get("matched_text"))).startswith(_CITATION_MARKS):
            text = text.replace(mark, as_text(reference.get("alt")))
    files = [f"[file: {as_text(dig(file, 'name'))}]" for file in as_list(notes.get("attachments"))]
    return "\n".join(filter(None, [text, *files]))


def _content_text(content: Any) -> str:
    if not isinstance(content, dict):
        return as_text(content)
    kind = as_name(content.get("content_type"))
    if kind.endswith("asset_pointer"):
        return "[image]" if kind.startswith("image") else "[audio]"
    if parts := content.keys() & {"parts", "thoughts"}:
        return "\n".join(filter(None, map(_content_text, as_list(content[min(parts)]))))
    if content.keys() & _TEXT_FIELDS:
        return "\n".join(map(as_text, pick(content, *_TEXT_FIELDS).values()))
    # Keep an unknown content type as JSON.
    return as_text(drop_empty(without(content, "content_type")) or None)


FORMAT = conversation_format("chatgpt", "ChatGPT's export", recognises, find)
