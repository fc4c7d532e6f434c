"""The state object of OpenAI's cookbook on personalisation: a profile, and notes about one user."""

from typing import Any

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import (
    EntryDraft,
    MayBePartial,
    StoreItems,
    condition_from,
    personal_kind,
    store_format,
)
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text

_IDS = ("global_customer_id", "customer_id", "user_id", "id")


def recognises(source: ImportSource) -> bool:
    return any(map(_is_a_state, source.sample[:1]))


def _is_a_state(state: dict[str, Any]) -> bool:
    memory = state.get("global_memory")
    if isinstance(memory, dict):
        return isinstance(memory.get("notes"), list)
    return isinstance(memory, list) and isinstance(state.get("profile"), dict)


def find(source: ImportSource) -> StoreItems:
    for _, state in plain_text.objects_of(source):
        profile = state.get("profile") or {}
        if "global_memory" not in state or not isinstance(profile, dict):
            raise Invalid('Each record needs a "global_memory", and its "profile" must be an object.')
        if "profile" not in state or state["global_memory"] in (None, {}):
            yield MayBePartial("it lacks the profile or the list of notes")
        id_field = next((name for name in _IDS if profile.get(name)), "")
        subject = as_text(profile.get(id_field) or state.get("user_id"))
        for name, value in profile.items():
            if name != id_field:
                yield _profile_field(f"{source.name}, profile.{name}", name, value, state, subject)
        for position, note in enumerate(_list_in(state, "global_memory", "notes"), 1):
            yield _note(f"{source.name}, note {position}", note, state, subject)
        yield LeftOut("session notes, which are temporary", len(_list_in(state, "session_memory", "notes")))
        yield LeftOut("trips in a user's history", len(_list_in(state, "trip_history", "trips")))


def _list_in(state: dict[str, Any], part: str, name: str) -> list[Any]:
    value = state.get(part)
    found = (value.get(name) if isinstance(value, dict) else value) or []
    if not isinstance(found, list):
        raise Invalid("This must be a list.", field=f"{part}.{name}")
    return found


def _profile_field(
    place: str, name: str, value: Any, state: dict[str, Any], subject: str
) -> EntryDraft | LeftOut:
    if not (words := _in_words(value)):
        return LeftOut("empty fields of a profile")
    text = f"{name.replace('_', ' ').capitalize()}: {words}"
    return EntryDraft(
        place,
        text,
        state,
        key=f"profile.{name}",
        subject=subject,
        kind=personal_kind(text),
        applies_when="You are helping this user.",
    )


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        # Sorted, so that another order of keys in a later copy is no change.
        return "; ".join(
            f"{name.replace('_', ' ')}: {_in_words(each)}" for name, each in sorted(value.items())
        )
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else as_text(value).strip()


def _note(place: str, note: Any, state: dict[str, Any], subject: str) -> EntryDraft | LeftOut:
    note = {"text": note} if isinstance(note, str) else note
    if not isinstance(note, dict) or "text" not in note:
        raise Invalid(f'Each note is an object with a "text". One is not: {place}.')
    if not (text := as_text(note["text"]).strip()):
        return LeftOut("empty notes")
    # The cookbook's own date format ends in a stray "T".
    changed = as_text(note.get("last_update_date")).removesuffix("T")
    return EntryDraft(
        place,
        text,
        state | note,
        raw=as_text(note),
        subject=subject,
        kind=personal_kind(text),
        applies_when=condition_from(note.get("keywords")),
        rationale=changed and f"Its store last changed it on {changed}.",
    )


FORMAT = store_format("notes", "a user's profile and notes", recognises, find)
