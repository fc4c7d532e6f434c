"""The conversations.json of Claude.ai's data export."""

from collections.abc import Iterator

from memoryreview.ingest.formats.conversations.branches import OTHER_BRANCHES, last_branch
from memoryreview.ingest.formats.conversations.build_episodes import (
    EpisodeDraft,
    LogItem,
    conversation_format,
    each_object,
    head_has_keys,
    read_records,
)
from memoryreview.ingest.formats.conversations.messages import content_blocks, text_block, tool_use
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_name,
    as_object,
    dig,
    drop_empty,
    objects_in,
    pick,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.text.conversation import Message, as_text, turns

_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}


def _conversation(place: str, conversation: Json) -> Iterator[LogItem]:
    exported = objects_in(conversation, "chat_messages")
    leaf = as_name(conversation.get("current_leaf_message_uuid"))
    kept = last_branch(exported, "uuid", "parent_message_uuid", leaf)
    messages = [message for each in kept for message in _messages(each) if turns([message])]
    own_id = as_name(conversation.get("uuid"))
    metadata = pick(conversation, "model") | {"title": conversation.get("name"), "conversation_id": own_id}
    yield EpisodeDraft(place, conversation, messages, metadata, own_id, conversation.get("created_at"))
    yield LeftOut(OTHER_BRANCHES, len(exported) - len(kept))


def _messages(exported: Json) -> Iterator[Message]:
    files = [as_object(file) for key in ("attachments", "files") for file in as_list(exported.get(key))]
    for file in files:
        # A pasted or uploaded document is not the user's own words.
        if file.get("extracted_content"):
            yield {"role": "system", "content": f"{_label(file)}\n{as_text(file['extracted_content'])}"}
    blocks = list(_blocks(exported.get("content")))
    if not turns([{"role": "user", "content": blocks}]):
        # Older exports have only `text`. In newer ones it repeats the blocks.
        blocks = [text_block(as_text(exported.get("text")))]
    yield {
        "role": _ROLES.get(as_name(exported.get("sender")).lower(), "system"),
        "content": [*blocks, *map(text_block, dict.fromkeys(map(_label, files)))],
    } | drop_empty({"timestamp": exported.get("created_at")})


def _label(file: Json) -> str:
    return f"[file: {as_text(file.get('file_name')) or 'pasted text'}]"


def _blocks(content: object) -> Iterator[Json]:
    """Calls often have no ids, so a result that names none is linked to the call before it."""
    call_id = ""
    for position, block in enumerate(content_blocks(content)):
        kind = block.get("type")
        if kind == "tool_use":
            call_id = as_name(block.get("id")) or f"call-{position}"
            yield tool_use(call_id, block.get("name"), block.get("input"))
        elif kind == "tool_result":
            link = {"tool_use_id": block.get("tool_use_id") or call_id}
            yield pick(block, "type", "content", "is_error") | link
        elif kind in ("text", "thinking"):
            yield {"type": kind, kind: as_text(block.get(kind))}
        elif kind != "token_budget":
            yield block


def _is_conversation(record: Json) -> bool:
    messages = record.get("chat_messages")
    return "uuid" in record and isinstance(messages, list) and (not messages or dig(messages[0], "sender"))


def recognises(source: ImportSource) -> bool:
    return any(map(_is_conversation, source.sample)) or head_has_keys(source, "uuid", "chat_messages")


def find(source: ImportSource) -> Iterator[LogItem]:
    return each_object(read_records(source), _conversation)


FORMAT = conversation_format("claude-ai", "Claude.ai's export", recognises, find)
