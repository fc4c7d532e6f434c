"""Records each request in a part of a transcript as one episode, once."""

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.episodes.queries import in_session
from memoryreview.core.episodes.recorder import add_feedback, record_episodes
from memoryreview.ingest.formats.conversations import claude_code, codex, cursor, gemini_cli
from memoryreview.ingest.formats.conversations.build_episodes import EpisodeDraft, episode_records
from memoryreview.ingest.formats.conversations.messages import interruption
from memoryreview.ingest.formats.values import as_name, unique_id
from memoryreview.ingest.source import Options
from memoryreview.ingest.transcripts.outcomes import outcome_from_reply, own_outcome
from memoryreview.ingest.transcripts.split_requests import Request, add_receipts, split_requests
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Episode
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.transcripts import TranscriptIn

# What the key of a request's episode has after its format's name. A whole session's has the session's id.
REQUEST_KEY = "request:"

_READERS = {each.FORMAT.name: each.messages_of for each in (claude_code, codex, cursor, gemini_cli)}


def record_requests(data: TranscriptIn, *, actor: Actor) -> list[str]:
    """Return the ids of the new episodes."""
    actor.require(PROPOSERS)
    actor.require_family(data.family, field="family")
    requests = split_requests(_READERS[data.format](data.lines) + [interruption()] * data.interrupted)
    add_receipts(requests, data.recalls)
    session = in_session(data.session, actor=actor)
    imported = session.filter(key__startswith=f"{data.format}:{data.session}").first()
    imported_times = {as_name(each.get("timestamp")) for each in imported.messages} if imported else set()
    ids = []
    for number, request in enumerate(requests):
        name = REQUEST_KEY + _identity(request, number, data)
        if Episode.objects.filter(project=actor.project, key=f"{data.format}:{name}").exists():
            continue
        if as_name(request.messages[0].get("timestamp")) in imported_times - {""}:
            continue
        previous = session.filter(actor=actor.name).first()
        if previous:
            _judge_by_reply(previous, request.prompt, actor)
        episode = _episode(request, name, request.prompt or (previous.task if previous else None), data)
        ids += [each.id for each in record_episodes([episode], actor=actor) if each.created]
    return ids


def _identity(request: Request, number: int, data: TranscriptIn) -> str:
    """A forked session copies its messages with their ids, so a random id is enough by itself."""
    first = request.messages[0]
    place = first.get("uuid") or first.get("timestamp") or [data.offset, number]
    return digest(unique_id(first.get("uuid")) or [data.session, place, request.prompt])[:32]


def _judge_by_reply(episode: Episode, reply: str, actor: Actor) -> None:
    # Feedback from a person or from CI is better evidence.
    if not episode.later_feedback.exists() and (
        found := outcome_from_reply(reply, episode.turns, episode.outcome)
    ):
        add_feedback(episode.pk, found, actor=actor)


def _episode(request: Request, name: str, task: str | None, data: TranscriptIn) -> EpisodeIn:
    outcome = own_outcome(request)
    fields = {"session": data.session, "receipt": request.receipt, "task": task}
    fields |= outcome.model_dump() if outcome else {}
    time = request.messages[0].get("timestamp")
    draft = EpisodeDraft("lines", {}, request.messages, data.metadata, name, time, fields)
    bodies = (record.body for record in episode_records(draft, data.format, Options(family=data.family)))
    body = next(each for each in bodies if isinstance(each, EpisodeIn | Refusal))
    if isinstance(body, Refusal):
        raise body
    return body


def came_by_hook(episode: EpisodeIn, *, actor: Actor) -> bool:
    """Return whether this is a whole session, read from a file, whose requests a hook has recorded."""
    name = episode.metadata.get("format")
    return (
        episode.session is not None
        and episode.key == f"{name}:{episode.session}"
        and in_session(episode.session, actor=actor).filter(key__startswith=f"{name}:{REQUEST_KEY}").exists()
    )
