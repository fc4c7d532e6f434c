"""Reads session notes. `sessions.notes` writes them."""

from typing import Any

from django.db.models import QuerySet

from memoryreview.core.access import Actor
from memoryreview.models import Note
from memoryreview.models.prepared import instances, prepared


def session_notes(session: str, subject: str | None, *, actor: Actor) -> QuerySet[Note]:
    """Return this token's notes in the session, including its scratch files."""
    return Note.objects.filter(token=actor.token_id or "", session=session, subject=subject)


def notes_for_recall(session: str, subject: str | None, *, actor: Actor) -> list[Note]:
    """Return the session's notes without its scratch files, newest first."""
    return instances(Note, _newest_first(actor.token_id or "", session, subject))


@prepared
def _newest_first(token_id: str, session: str, subject: str | None) -> QuerySet[Note, Any]:
    return (
        Note.objects.filter(token=token_id, session=session, subject=subject, path=None)
        .reverse()
        .values_list()
    )


def serialize_note(note: Note) -> dict[str, Any]:
    names = ("id", "family", "subject", "session", "text", "kind", "applies_when", "durable", "at")
    return {name: getattr(note, name) for name in names} | {"reviewed": False}
