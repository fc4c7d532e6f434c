"""Records episodes and their feedback."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memoryreview.core.access import PROPOSERS, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes import daily_counts, exposures, receipts
from memoryreview.core.episodes.queries import in_session, live_episode
from memoryreview.lib.errors import Conflict, NotFound, Stale
from memoryreview.lib.text.cleaning import digest, squash
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Episode, Family, Feedback, Project
from memoryreview.models.fields import new_id
from memoryreview.models.prepared import prepared
from memoryreview.models.queries import insert_many, searchable, unsaved
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn, SessionFeedbackIn
from memoryreview.vocabulary import Origin, Outcome

_COPIED = (
    *("key", "subject", "session", "receipt", "metadata", "messages"),
    *("score", "expected", "feedback", "evidence"),
)


class Recorded(NamedTuple):
    id: str
    created: bool
    # The episode, if this call created one.
    new: Episode | None = None


class Known(NamedTuple):
    """Stored episodes that a batch might repeat."""

    id_by_digest: dict[str | None, str]
    keys: set[str | None]


class Draft(NamedTuple):
    """An episode that its actor may record, with the row that it would become."""

    item: EpisodeIn
    row: Episode
    actor: Actor
    # What the names of its fields start with, in an error.
    prefix: str = ""


def record_episodes(items: Sequence[EpisodeIn], *, actor: Actor) -> list[Recorded]:
    """Record all of the episodes or none. One that is already stored is not an error."""
    actor.require(PROPOSERS)
    prefix = "items.{}." if len(items) > 1 else ""
    return record_drafts([draft(item, actor, prefix.format(position)) for position, item in enumerate(items)])


def draft(item: EpisodeIn, actor: Actor, prefix: str = "") -> Draft:
    actor.require(REVIEWERS if item.origin == Origin.PROMOTED else PROPOSERS)
    actor.require_family(item.family, field=f"{prefix}family")
    return Draft(item, _build_episode(item), actor, prefix)


def record_drafts(drafts: Sequence[Draft]) -> list[Recorded]:
    """Record all of the drafts or none. Their actors may differ, but must be of one project."""
    if not drafts:
        return []
    with write(drafts[0].actor) as log:
        return _store(log, drafts)


def record_stand_in(log: Log, item: EpisodeIn) -> str:
    """Record a placeholder episode for a proposal that has no real one to cite, and return its id."""
    log.actor.require_family(item.family)
    return _store(log, [Draft(item, _build_episode(item), log.actor)])[0].id


def _store(log: Log, drafts: Sequence[Draft]) -> list[Recorded]:
    project = log.actor.project
    if any(each.actor.project.pk != project.pk for each in drafts):
        raise ValueError("One transaction records for one project.")
    known, results, new = look_up(project, [each.item for each in drafts]), [], []
    unknown = (each.item for each in drafts if each.item.digest not in known.id_by_digest)
    served = receipts.resolve(project, (item.receipt for item in unknown))
    for item, row, actor, prefix in drafts:
        if item.digest in known.id_by_digest:
            results.append(Recorded(known.id_by_digest[item.digest], created=False))
            continue
        if item.key and item.key in known.keys:
            raise key_taken(item.key, field=f"{prefix}key")
        row.family = log.family(item.family)
        row.occurred_at = item.occurred_at or log.now
        row.served_id = served.get(item.receipt)
        log.actor = actor
        new.append(log.event("episode.recorded", row.pk, row.family).stamp(row))
        known.id_by_digest[item.digest] = row.pk
        known.keys.add(item.key)
        results.append(Recorded(row.pk, created=True, new=row))
    insert_many(new)
    daily_counts.add(new)
    exposures.record(new, log.now)
    return results


def look_up(project: Project, items: Sequence[EpisodeIn]) -> Known:
    """Find the stored episodes that have one of the items' keys or digests."""
    keys = tuple(item.key for item in items if item.key)
    digests = tuple(item.digest for item in items if not item.key)
    rows = (_by_key(project.pk, keys) if keys else []) + (_by_digest(project.pk, digests) if digests else [])
    return Known({digest: pk for pk, _, digest in rows}, {key for _, key, _ in rows})


@prepared
def _by_key(project_id: int, keys: tuple[str, ...]) -> QuerySet[Episode, Any]:
    return Episode.objects.filter(project=project_id, key__in=keys).values_list("pk", "key", "digest")


@prepared
def _by_digest(project_id: int, digests: tuple[str, ...]) -> QuerySet[Episode, Any]:
    return Episode.objects.filter(project=project_id, digest__in=digests).values_list("pk", "key", "digest")


def key_taken(key: str, *, field: str = "key") -> Conflict:
    return Conflict(f"An episode with the key {key!r} already exists, with other content.", field=field)


def add_feedback(episode_id: str, data: FeedbackIn, *, actor: Actor, seen: int | None = None) -> Feedback:
    """Append the feedback. With `seen`, raise `Stale` if any was added after that event."""
    actor.require(PROPOSERS)
    with write(actor) as log:
        episode = live_episode(episode_id, actor=actor)
        last = episode.later_feedback.first()
        if last and last.actor == actor.name and all(getattr(last, name) == value for name, value in data):
            # A retry.
            return last
        if seen is not None and (later := episode.later_feedback.filter(seq__gt=seen).order_by("seq")):
            changes = [
                (each.actor, f"marked it {each.outcome}" if each.outcome else "gave feedback")
                for each in later
            ]
            raise Stale("episode", changes)
        entry = log.event("episode.feedback", episode.pk, episode.family, outcome=data.outcome)
        feedback = entry.save(Feedback(episode=episode, **data.model_dump()))
        outcome = data.outcome or episode.latest_outcome
        daily_counts.change_outcome(episode, outcome)
        episode.latest_outcome = outcome
        episode.search_text = searchable(episode.search_text, data.feedback)
        episode.save(update_fields=["latest_outcome", "search_text"])
        exposures.note_feedback(episode, log.now)
        Family.objects.filter(pk=episode.family_id).update(reviewed_seq=entry.seq)
    return feedback


def add_session_feedback(data: SessionFeedbackIn, *, actor: Actor) -> list[str]:
    """Append the feedback to a session's last episode, and its outcome to earlier ones that have none.

    Return the ids of those episodes, the last one first.
    """
    actor.require(PROPOSERS)
    feedback = FeedbackIn.read(data.model_dump(exclude={"session"}))
    with write(actor):
        episodes = (
            in_session(data.session, actor=actor).defer(*Episode.bulky).prefetch_related("later_feedback")
        )
        if not episodes:
            raise NotFound(f"No episode has the session {data.session!r}.", field="session")
        last, *others = episodes
        ids = [last.pk, *(each.pk for each in others if data.outcome and _follows(each, last))]
        add_feedback(ids[0], feedback, actor=actor)
        for earlier in ids[1:]:
            add_feedback(earlier, FeedbackIn(outcome=data.outcome, evidence=data.evidence), actor=actor)
    return ids


def _follows(episode: Episode, last: Episode) -> bool:
    """Return whether the episode has no outcome of its own: none, or one from a report on its session."""
    reports = [each.later_feedback.all()[:1] for each in (episode, last)]
    said = [(row.actor, row.outcome, row.evidence) for rows in reports for row in rows]
    return episode.latest_outcome == Outcome.UNKNOWN or (len(said) == 2 and said[0] == said[1])


def catch_up(episode_id: str, history: Sequence[FeedbackIn], *, actor: Actor) -> None:
    """Append the feedback from an imported history that the episode does not have yet."""
    stored = Counter(Feedback.objects.filter(episode=episode_id).values_list("outcome", "score", "feedback"))
    for each in history:
        stored[values := (each.outcome, each.score, each.feedback)] -= 1
        if stored[values] < 0:
            add_feedback(episode_id, each, actor=actor)


def task_digest(task: str | None) -> str | None:
    return digest(squash(task)) if task else None


def _build_episode(item: EpisodeIn) -> Episode:
    row = unsaved(
        Episode,
        id=new_id("ep"),
        task=item.stated_task,
        # A placeholder is not an attempt at a task, so it must never become a replay case.
        task_digest=None if item.origin else task_digest(item.stated_task),
        origin=item.origin,
        tools=item.tools or None,
        digest=item.digest,
        outcome=item.outcome,
        latest_outcome=item.outcome,
        **{name: getattr(item, name) for name in _COPIED},
    )
    labels = (row.pk, item.key, item.subject, item.session, item.task, item.feedback, item.metadata or None)
    text = (f"{turn.tool} {turn.text}" for turn in row.turns)
    row.search_text = searchable(*map(as_text, labels), *text)
    return row
