"""Reads the messages of source episodes, within limits: 500 sources could hold five gigabytes."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from memoryreview.evidence.checks.base import episode_text
from memoryreview.evidence.checks.matching.sources import quote_occurs, quote_occurs_exactly
from memoryreview.lib import limits
from memoryreview.lib.text.conversation import Turn, as_text, turns
from memoryreview.models import Citation, Episode

# The checks get whole episodes until they have this much text.
_MAX_KEPT = 2 * limits.MB
# Further episodes are read one at a time, only to find their quotes. An inexact quote is far slower to find.
_MAX_SEARCHED, _MAX_SEARCHED_LOOSELY = 100 * limits.MB, 4 * limits.MB


@dataclass(frozen=True)
class Reading:
    """See the fields of the same names on `SourceEpisode`."""

    notes: str
    turns: tuple[Turn, ...] = ()
    unread: bool = True
    quote_missing: bool = False
    quote_unverified: bool = False


def read_sources(
    citations: Sequence[Citation], episodes: Mapping[str, Episode], *, must_verify: Set[str]
) -> dict[str, Reading]:
    """Read the episodes in order. A quote that must be verified is either found, or marked."""
    readings, kept, search = {}, 0, _QuoteSearch()
    for citation in citations:
        episode = episodes[citation.episode_id]
        if kept < _MAX_KEPT:
            reading = _read(episode)
            kept += len(reading.notes) + sum(len(turn.text) for turn in reading.turns)
        elif citation.quote and episode.pk in must_verify:
            reading = search.verify(citation.quote, episode)
        else:
            reading = Reading(_notes(episode))
        readings[episode.pk] = reading
    return readings


class _QuoteSearch:
    """Looks for quotes in episodes whose text is not kept."""

    def __init__(self) -> None:
        self._searched = self._searched_loosely = 0

    def verify(self, quote: str, episode: Episode) -> Reading:
        unread = Reading(_notes(episode))
        if self._searched >= _MAX_SEARCHED:
            return replace(unread, quote_unverified=True)
        whole = _read(episode)
        text = episode_text(episode.task or "", whole.turns, whole.notes)
        self._searched += len(text)
        if quote_occurs_exactly(quote, text):
            return unread
        if self._searched_loosely >= _MAX_SEARCHED_LOOSELY:
            return replace(unread, quote_unverified=True)
        self._searched_loosely += len(text)
        return replace(unread, quote_missing=not quote_occurs(quote, text))


def _read(episode: Episode) -> Reading:
    messages, metadata = Episode.objects.values_list("messages", "metadata").get(pk=episode.pk)
    return Reading(_notes(episode, metadata), tuple(turns(messages or [])), unread=False)


def _notes(episode: Episode, metadata: object = None) -> str:
    later = [feedback.feedback for feedback in episode.later_feedback.all()]
    parts = [episode.feedback, *later, episode.expected, metadata or None]
    return "\n".join(as_text(part) for part in parts if part is not None)
