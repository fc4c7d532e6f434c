"""Finds and searches episodes."""

from collections.abc import Iterable

from django.db.models import Count, Max, Min, Q, QuerySet

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.episodes import search_index
from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Episode, Project
from memoryreview.models.queries import family_id, matching, search_words, where
from memoryreview.schemas.filters import EpisodeFilter
from memoryreview.vocabulary import Outcome

# Up to this many episodes, a scan is faster than the project's search index.
_SCAN_LIMIT = 5000


def get_episode(episode_id: str, *, actor: Actor) -> Episode:
    episode = actor.scope(Episode.objects.select_related("family")).filter(pk=clean(episode_id)).first()
    if episode is None:
        raise NotFound("There is no such episode.")
    return episode


def live_episode(episode_id: str, *, actor: Actor) -> Episode:
    """Return the episode, or raise `NotFound` if it was erased or pruned."""
    episode = get_episode(episode_id, actor=actor)
    if episode.erased:
        raise NotFound("This episode was erased or pruned.")
    return episode


def find_episodes(
    wanted: EpisodeFilter, *, actor: Actor, count: int, before: int | None = None
) -> QuerySet[Episode]:
    """Return matches with a `seq` below `before`, newest first. A search may stop after `count`."""
    actor.require(PEOPLE)
    if wanted.family:
        actor.require_family(wanted.family)
    family = family_id(actor.project, wanted.family)
    within = _narrowest(wanted, family, actor.project)
    found = where(
        (actor.scope(within) if family is None else within).filter(erased_seq=None),
        archived=wanted.archived,
        held=wanted.held,
        session=wanted.session,
        family=family,
        subject=wanted.subject,
        key=wanted.key,
        latest_outcome=wanted.outcome,
        occurred_at__gte=wanted.since,
        occurred_at__lte=wanted.until,
        seq__lt=before,
        seq__range=_seq_range(wanted, actor.project),
    )
    found = matching(found, wanted.q)
    if (words := search_words(wanted.q)) and search_index.exists() and within[_SCAN_LIMIT:].exists():
        found = search_index.newest(found, actor.project, words, count, before)
    return found.select_related("family").defer("search_text").order_by("-seq")


def _seq_range(wanted: EpisodeFilter, project: Project) -> tuple[int, int] | None:
    """Return the range of `seq` that a long period covers, so that the database need not sort."""
    if not (wanted.since or wanted.until):
        return None
    episodes = where(
        Episode.objects.filter(project=project), occurred_at__gte=wanted.since, occurred_at__lte=wanted.until
    )
    span = episodes.aggregate(first=Min("seq"), last=Max("seq"), count=Count("seq"))
    return (span["first"], span["last"]) if span["count"] > _SCAN_LIMIT else None


def _narrowest(wanted: EpisodeFilter, family: str | None, project: Project) -> QuerySet[Episode]:
    """Filter by the most selective database index.

    The family filter leaves out the project, because SQLite would otherwise ignore the family's index.
    """
    episodes = Episode.objects.filter(project=project)
    for name in ("key", "session", "subject"):
        if value := getattr(wanted, name):
            return episodes.filter(**{name: value})
    return episodes if family is None else Episode.objects.filter(family=family)


def ids_for(names: Iterable[str], *, actor: Actor) -> dict[str, str]:
    """Map ids or keys to episode ids. Episodes that the actor cannot access are left out."""
    names = list(names)
    named = Q(project=actor.project, pk__in=names) | Q(project=actor.project, key__in=names)
    episodes = Episode.objects.filter(named, erased_seq=None).values_list("pk", "key", "family__name")
    rows = [(pk, key) for pk, key, family in episodes if actor.can_access(family)]
    return {key: pk for pk, key in rows if key} | {pk: pk for pk, _ in rows}


def in_session(session: str, *, actor: Actor) -> QuerySet[Episode]:
    """Return the session's real episodes in the actor's families, newest first."""
    episodes = Episode.objects.filter(session=session, origin=None)
    return actor.scope(episodes).order_by("-seq")


def next_attempt(episode: Episode) -> Episode | None:
    """Return the next episode on the same task, for the same subject."""
    if episode.task_digest is None:
        return None
    later = Q(occurred_at__gt=episode.occurred_at) | Q(occurred_at=episode.occurred_at, seq__gt=episode.seq)
    same = Episode.objects.filter(family=episode.family_id, task_digest=episode.task_digest)
    return (
        same.filter(later, subject=episode.subject)
        .defer(*Episode.bulky)
        .order_by("occurred_at", "seq")
        .first()
    )


def next_unlabelled(episode: Episode) -> Episode | None:
    """Return the family's next episode with no outcome: the next older one, or else the newest."""
    unknown = Episode.objects.filter(project=episode.project_id, latest_outcome=Outcome.UNKNOWN, origin=None)
    others = (
        unknown.filter(family=episode.family_id, erased_seq=None, archived=False).only("pk").order_by("-seq")
    )
    return others.filter(seq__lt=episode.seq).first() or others.filter(seq__gt=episode.seq).first()
