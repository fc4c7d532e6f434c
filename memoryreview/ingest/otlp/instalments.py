"""What a trace's waiting spans add to whatever has been recorded of it."""

from contextlib import suppress
from typing import Any

from memoryreview.core.access import Actor
from memoryreview.core.episodes.recorder import add_feedback, record_episodes
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.formats.spans.traces import TraceReading
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.cleaning import cleaned
from memoryreview.models import Episode, Trace
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn


class Instalment:
    """Worked out before the lock is taken. It is an episode, feedback on the last one, or nothing."""

    def __init__(self, trace: Trace, spans: list[Span], earlier: list[Episode], actor: Actor) -> None:
        self.trace, self.earlier, self.actor = trace, earlier, actor
        self.reading = TraceReading(spans, [turn for episode in earlier for turn in episode.turns])
        self.episode = EpisodeIn.read(cleaned(self._fields())) if self._is_episode() else None

    def save(self) -> None:
        if self.episode:
            self.trace.episodes.add(Episode.objects.only("pk").get(pk=self._record(self.episode)))
        elif self.earlier and (self.reading.outcome or self.reading.score is not None):
            learnt = FeedbackIn(outcome=self.reading.outcome, score=self.reading.score)
            add_feedback(self.earlier[-1].pk, learnt, actor=self.actor)

    def _record(self, episode: EpisodeIn) -> str:
        """The trace's id is its key, unless an earlier part, another token or a file has taken that."""
        if not self.earlier:
            with suppress(Conflict):
                return record_episodes([episode], actor=self.actor)[0].id
        fields = {name: getattr(episode, name) for name in episode.model_fields_set}
        other = EpisodeIn.read(fields | {"key": f"{episode.key}~{episode.digest[:12]}"})
        return record_episodes([other], actor=self.actor)[0].id

    def _is_episode(self) -> bool:
        """A late subject or receipt needs one too, as an episode is never rewritten."""
        if self.reading.messages or not self.earlier:
            return bool(self.reading.messages)
        names_subject = self.earlier[-1].subject is None and self.reading.label("subject") is not None
        return names_subject or self._new_receipt() is not None

    def _new_receipt(self) -> str | None:
        """One use of a memory is counted once."""
        receipt = self.reading.label("receipt")
        return None if any(episode.receipt == receipt for episode in self.earlier) else receipt

    def _fields(self) -> dict[str, Any]:
        fields = self.reading.fields()
        if not self.earlier:
            return fields | {"family": fields["family"] or self._default_family()}
        last = self.earlier[-1]
        return fields | {
            "family": self.reading.own_label("family") or last.family.name,
            "subject": self.reading.own_label("subject") or last.subject or fields["subject"],
            "session": last.session or fields["session"],
            "task": self.reading.task or last.task,
            "receipt": self._new_receipt(),
            "metadata": fields["metadata"] | {"continues": last.pk},
        }

    def _default_family(self) -> str:
        families = self.actor.families or ()
        if len(families) == 1:
            return min(families)
        return self.reading.service or self.trace.token.name.replace("/", "-")
