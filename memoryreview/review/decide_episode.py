"""What a reviewer can do to an episode. None of it changes the episode's content."""

from django.db.models import QuerySet

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.queries import live_episode
from memoryreview.core.memories.changes import Change, as_episodes, retirement
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.budget import clip
from memoryreview.models import Citation, Content, Decision, Episode, Memory
from memoryreview.review.record_decision import record_new_memory, record_on_memory
from memoryreview.schemas.decisions import EpisodeDecisionIn
from memoryreview.vocabulary import Action, Status

# For each action: the column, its new value, and the event.
_FLAG_ACTIONS = {
    "archive": ("archived", True, "episode.archived"),
    "unarchive": ("archived", False, "episode.unarchived"),
    "hold": ("held", True, "episode.held"),
    "release": ("held", False, "episode.released"),
}
_TITLE_TOKENS = 60


def decide_episode(episode_id: str, data: EpisodeDecisionIn, *, actor: Actor) -> Episode:
    """Archive, hold or pin an episode, or reverse one of those. Repeating an action changes nothing."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        episode = live_episode(episode_id, actor=actor)
        if data.action in _FLAG_ACTIONS:
            switch(log, episode, data.action)
        elif data.action == Action.PIN:
            _pin(log, episode, share=data.share)
        else:
            for memory in pins(episode):
                record_on_memory(log, memory, Decision(action=Action.RETIRE), [retirement(memory)])
    return episode


def switch(log: Log, episode: Episode, action: str) -> None:
    """Set or clear the episode's `archived` or `held` flag, as the action says."""
    column, value, event = _FLAG_ACTIONS[action]
    if getattr(episode, column) != value:
        log.event(event, episode.pk, episode.family)
        setattr(episode, column, value)
        episode.save(update_fields=[column])


def pins(episode: Episode) -> QuerySet[Memory]:
    """Return the memories that serve this episode as a pinned example."""
    serving = Memory.objects.filter(current__sources__episode=episode, current__status=Status.EPISODES)
    return serving.filter(versions__decision__action=Action.PIN).select_related("family", "current")


def _pin(log: Log, episode: Episode, *, share: bool) -> None:
    """Create a memory that serves this one episode, so that the pin has a history and can be reverted."""
    if episode.origin:
        raise Conflict("This only stands in for an episode, so it cannot be an example.")
    subject = None if share else episode.subject
    if pins(episode).filter(subject=subject).exists():
        return
    title = f"Pinned example: {clip(episode.task or episode.label, _TITLE_TOKENS)}"
    content = as_episodes(
        Content(text=title, sources=(Citation(episode.pk),)), {episode.pk} if share else set()
    )
    change = Change(None, Status.EPISODES, content)
    record_new_memory(log, episode.family, subject, Decision(action=Action.PIN), change)
