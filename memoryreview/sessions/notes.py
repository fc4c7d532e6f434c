"""Session notes: saved at once, and returned only to the same token, subject and session."""

import logging
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.accounts.tokens import actor_of
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.recorder import record_stand_in
from memoryreview.core.notes import session_notes
from memoryreview.core.proposals.create_proposal import has_room
from memoryreview.learning import triggers
from memoryreview.learning.batches import NOTES_TASK
from memoryreview.lib import limits
from memoryreview.lib.errors import Conflict, Forbidden, NotFound, Refusal, TooLarge, TooMany
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Episode, Family, Note, Proposal, Token
from memoryreview.models.fields import new_id
from memoryreview.review.propose import follow_up
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.sessions import ClaimIn, NoteIn, SessionIn
from memoryreview.sessions.claims import proposal_fields, submit_claim
from memoryreview.vocabulary import EVERY_FAMILY, Kind, Origin

logger = logging.getLogger(__name__)

IDLE = timedelta(hours=24)
_SESSIONS_AT_A_TIME = 50
# Between batches the lock is free for other writers.
_NOTES_AT_A_TIME = 3


@dataclass(frozen=True)
class EndedSession:
    proposals: list[Proposal]
    lapsed: int


def add_note(data: NoteIn, *, actor: Actor) -> tuple[Note, bool]:
    """Save the note, and return it with whether it is new.

    This locks only the token and writes no audit event, so it never waits for a reviewer.
    """
    actor.require_family(data.family)
    if data.every_family:
        actor.require_family("*", field="every_family")
    fields = data.model_dump() | {"kind": data.kind or (Kind.PREFERENCE if data.subject else Kind.LESSON)}
    with transaction.atomic():
        # Without this lock, two clients could each find no equal note, and both add it.
        Token.objects.select_for_update(no_key=True).filter(pk=actor.token_id or "").first()
        equal = session_notes(data.session, data.subject, actor=actor).filter(
            family=data.family, text=data.text
        )
        note = equal.filter(path=None).first()
        return save_note(note, fields, actor=actor), note is None


def save_note(note: Note | None, fields: dict[str, object], *, actor: Actor) -> Note:
    """Update `note` with the fields, or create a note if it is None."""
    actor.require(PROPOSERS)
    if actor.token_id is None:
        raise Forbidden("A note belongs to a token.")
    note = note or Note(id=new_id("note"), token_id=actor.token_id)
    for name, value in (fields | {"at": timezone.now()}).items():
        setattr(note, name, value)
    if (
        note._state.adding
        and session_notes(note.session, note.subject, actor=actor).count() >= limits.SESSION_NOTES
    ):
        raise TooLarge(f"A session holds at most {limits.SESSION_NOTES} notes. Delete some, or end it.")
    if note._state.adding:
        note.save(force_insert=True)
    # A plain save() would insert the note again if an erasure had deleted it meanwhile.
    elif not Note.objects.filter(pk=note.pk).update(**fields, at=note.at):
        raise Conflict("The session has just ended, or been erased.")
    return note


def delete_note(note_id: str, *, actor: Actor) -> None:
    if not Note.objects.filter(token=actor.token_id or "", pk=clean(note_id)).delete()[0]:
        raise NotFound("There is no such note.")


def end_session(data: SessionIn, *, actor: Actor) -> EndedSession:
    """Turn the durable notes into proposals, and delete the session's notes.

    Notes that do not fit in the queue are kept, and `TooMany` is raised. Otherwise a repeat does nothing.
    """
    actor.require(PROPOSERS)
    # The work takes several transactions, so whatever could refuse it is tried before the first.
    for note in session_notes(data.session, data.subject, actor=actor).filter(durable=True):
        actor.require_family(ProposalIn.read(proposal_fields(_claim(note))).family)
    proposals: list[Proposal] = []
    kept: list[Note] = []
    lapsed = None
    while lapsed is None:
        with write(actor) as log:
            lapsed = _end_some(log, data, proposals, kept)
    follow_up(proposals)
    if kept:
        raise TooMany(
            f"This token has too many proposals waiting. Of its durable notes, {len(proposals)} became "
            f"proposals and {len(kept)} are kept. End the session again after a review."
        )
    return EndedSession(list(dict.fromkeys(proposals)), lapsed)


def _end_some(log: Log, data: SessionIn, proposals: list[Proposal], kept: list[Note]) -> int | None:
    """Move a few notes to `proposals` or `kept`. After the last, end the session and return how many lapsed.

    A note is deleted in the transaction that files it, so after a crash the session can be ended again.
    """
    notes = list(
        session_notes(data.session, data.subject, actor=log.actor).exclude(pk__in=[n.pk for n in kept])
    )
    families = _families([*notes, *kept], data, log.actor)
    merging = {family.name for family in families if triggers.takes_notes(family)}
    durable = [note for note in notes if note.durable]
    handed_over = [note for note in durable if note.family in merging and not note.every_family]
    waiting = [note for note in durable if note not in handed_over]
    for note in waiting[:_NOTES_AT_A_TIME]:
        if has_room(log.family(EVERY_FAMILY if note.every_family else note.family), log.actor):
            proposals.append(submit_claim(log, _claim(note)).proposal)
        else:
            kept.append(note)
    if len(waiting) > _NOTES_AT_A_TIME:
        _delete(waiting[:_NOTES_AT_A_TIME], kept)
        return None
    for family in {note.family for note in handed_over}:
        _record_notes(log, [note for note in handed_over if note.family == family])
    triggers.session_ended(log, families, data.subject)
    _delete(notes, kept)
    return len(notes) - len(durable)


def _delete(notes: list[Note], kept: list[Note]) -> None:
    Note.objects.filter(pk__in=[note.pk for note in notes if note not in kept]).delete()


def _families(notes: list[Note], data: SessionIn, actor: Actor) -> list[Family]:
    """Return the families in which the session has notes or episodes."""
    own = Episode.objects.filter(
        project=actor.project, session=data.session, subject=data.subject, actor=actor.name
    )
    touched = Q(name__in={note.family for note in notes}) | Q(pk__in=own.values("family"))
    return list(Family.objects.filter(touched, project=actor.project))


def _record_notes(log: Log, notes: list[Note]) -> None:
    """Record the notes as a placeholder episode, for the family's consolidation strategy to merge."""
    scope = {name: getattr(notes[-1], name) for name in ("family", "subject", "session")}
    content = {"task": NOTES_TASK, "messages": [{"role": "note", "content": note.text} for note in notes]}
    record_stand_in(
        log, EpisodeIn.read(scope | content | {"origin": Origin.CLAIM, "occurred_at": notes[-1].at})
    )


def _claim(note: Note) -> ClaimIn:
    names = ("family", "subject", "session", "every_family", "kind", "text", "applies_when")
    fields = {name: getattr(note, name) for name in names} | {"rationale": "Noted during a session."}
    return ClaimIn.read(fields)


def end_idle_sessions() -> None:
    """End sessions that have been idle for a day, because many agents never end theirs."""
    sessions = Note.objects.order_by().values_list("token", "session", "subject").annotate(last=Max("at"))
    for token, session, subject, _ in sessions.filter(last__lt=timezone.now() - IDLE).order_by("?")[
        :_SESSIONS_AT_A_TIME
    ]:
        try:
            actor = actor_of(Token.objects.select_related("project").get(pk=token))
            end_session(SessionIn(session=session, subject=subject), actor=actor)
        except TooMany:
            # A full queue keeps the notes for a later sweep.
            continue
        except Refusal as refusal:
            # For example, its token was revoked. A retry would not help.
            logger.warning("The notes of an idle session lapsed: %s.", type(refusal).__name__)
            Note.objects.filter(token=token, session=session, subject=subject).delete()
