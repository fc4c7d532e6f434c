"""Finds the attributes that give an episode's family, subject, session, receipt, outcome and score."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from memoryreview.ingest.formats.values import as_object, decode_json, scalar_text

# For each label, the attributes that are defined to give it, in order of preference.
_ATTRIBUTES = {
    "family": ("memoryreview.family",),
    "subject": ("memoryreview.subject", "user.id", "enduser.id", "langfuse.user.id"),
    "session": ("memoryreview.session", "session.id", "gen_ai.conversation.id", "langfuse.session.id"),
    "receipt": ("memoryreview.receipt",),
    "outcome": ("memoryreview.outcome",),
    "score": ("memoryreview.score",),
}
# Each tracer has a place for the application's own values, such as `langsmith.metadata` or
# `ai.settings.context`. A path through a list, such as a retrieved document's metadata, is not one.
_CUSTOM = re.compile(r"(?:[a-z_]+\.){0,4}?(?:metadata|context|properties)(?:\.(.+))?", re.DOTALL)
# What applications call these values, without case and separators, in order of preference.
_CUSTOM_NAMES = {"subject": ("userid", "enduserid"), "session": ("sessionid", "threadid", "conversationid")}
# The longest valid label is a receipt, at 4 KB.
_MAX_LABEL_LENGTH = 5000
_MAX_KEY_LENGTH = 100


class Meaning(NamedTuple):
    label: str
    # The lowest wins.
    rank: int


def labels_in(attributes: Mapping[str, Any]) -> dict[str, str]:
    """Return the attributes that give a label."""
    found = ((key, scalar_text(value)) for key, value in _with_custom_values(attributes) if meaning_of(key))
    return {key: value[:_MAX_LABEL_LENGTH] for key, value in found if value}


def meaning_of(key: str) -> Meaning | None:
    return _meaning_of(key) if len(key) <= _MAX_KEY_LENGTH else None


@lru_cache(maxsize=5000)
def _meaning_of(key: str) -> Meaning | None:
    for label, keys in _ATTRIBUTES.items():
        if key in keys:
            return Meaning(label, keys.index(key))
    custom = _CUSTOM.fullmatch(key)
    name = re.sub("[._-]", "", (custom[1] or "" if custom else key).lower())
    # Outside the application's own values, `thread.id` is the operating system's thread.
    if name == "threadid" and not custom:
        return None
    for label, names in _CUSTOM_NAMES.items():
        if name in names:
            return Meaning(label, len(_ATTRIBUTES[label]) + names.index(name))
    return None


def _with_custom_values(attributes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the attributes, with the application's own values unpacked from JSON and under one prefix."""
    for key, value in attributes.items():
        if not (custom := _CUSTOM.fullmatch(key)):
            yield key, value
            continue
        for name, each in ({custom[1]: value} if custom[1] else as_object(decode_json(value))).items():
            if not name.startswith("memoryreview."):
                yield f"metadata.{name}", each
            elif name not in attributes:
                yield name, each
