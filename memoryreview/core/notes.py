"""Reads session notes. `sessions.notes` writes them."""

from typing import Any

from django.db.models import QuerySet

from memoryreview.core.access import Actor
from memoryreview.models import Note


def session_notes(session: str, subject: str | None, *, actor: Actor) -> QuerySet[Note]:
    """Return this token's notes in the session, including its scratch files."""
    return Note.objects.filter(token=actor.token_id or "", session=session, subject=subject)


def serialize_note(note: Note) -> dict[str, Any]:
    names = ("id", "family", "subject", "session", "text", "kind", "applies_when", "durable", "at")
    return {name: getattr(note, name) for name in names} | {"reviewed": False}
