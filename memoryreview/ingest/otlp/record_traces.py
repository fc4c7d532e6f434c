"""Records each trace that has gone quiet. One transaction adds its episode and deletes its spans."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.core.access import PROPOSERS, Actor
from memoryreview.core.accounts.tokens import actor_of
from memoryreview.core.audit.log import write
from memoryreview.core.episodes.recorder import add_feedback, record_episodes
from memoryreview.ingest.formats.spans.reconstruct import ReconstructedTrace
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.otlp import staged_spans
from memoryreview.lib.errors import Conflict, NotFound, Refusal
from memoryreview.lib.text.cleaning import cleaned
from memoryreview.models import Chore, Episode, StagedSpan, Trace
from memoryreview.models.queries import in_batches
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn

logger = logging.getLogger(__name__)
RETENTION = timedelta(days=7)
# Most traces of a web service hold no conversation, and are not worth remembering for long.
_RETENTION_WITHOUT_CONVERSATION = timedelta(hours=1)
# Just under the scheduler's interval, so that a backlog occupies only one worker.
_TASK_SECONDS = 14
_LEASE = timedelta(seconds=30)
MAX_ATTEMPTS = 5
_DELETE_BATCH_SIZE = 5000
_NO_CONTENT = (
    "Its model calls came without their messages. Switch on content capture in the instrumentation, "
    "and have it put the messages on spans."
)


class TracePart:
    """What a trace's new spans add: an episode, feedback on its last episode, or nothing.

    It is built before the lock is taken.
    """

    def __init__(self, trace: Trace, spans: list[Span], earlier: list[Episode], actor: Actor) -> None:
        self.trace, self.earlier, self.actor = trace, earlier, actor
        self.content = ReconstructedTrace(spans, [turn for episode in earlier for turn in episode.turns])
        self.episode = EpisodeIn.read(cleaned(self._fields())) if self._is_episode() else None

    def save(self) -> None:
        if self.episode:
            self.trace.episodes.add(Episode.objects.only("pk").get(pk=self._record(self.episode)))
        elif self.earlier and (self.content.outcome or self.content.score is not None):
            feedback = FeedbackIn(outcome=self.content.outcome, score=self.content.score)
            add_feedback(self.earlier[-1].pk, feedback, actor=self.actor)

    def _record(self, episode: EpisodeIn) -> str:
        """Record the episode with the trace's id as its key, adding a suffix if that key is taken."""
        if not self.earlier:
            with suppress(Conflict):
                return record_episodes([episode], actor=self.actor)[0].id
        fields = {name: getattr(episode, name) for name in episode.model_fields_set}
        other = EpisodeIn.read(fields | {"key": f"{episode.key}~{episode.digest[:12]}"})
        return record_episodes([other], actor=self.actor)[0].id

    def _is_episode(self) -> bool:
        """Return whether a new episode is needed.

        Episodes never change, so a late subject or receipt needs one too.
        """
        if self.content.messages or not self.earlier:
            return bool(self.content.messages)
        names_subject = self.earlier[-1].subject is None and self.content.label("subject") is not None
        return names_subject or self._new_receipt() is not None

    def _new_receipt(self) -> str | None:
        """Return the receipt, unless an earlier part has it: one use of a memory must count only once."""
        receipt = self.content.label("receipt")
        return None if any(episode.receipt == receipt for episode in self.earlier) else receipt

    def _fields(self) -> dict[str, Any]:
        fields = self.content.fields()
        if not self.earlier:
            return fields | {"family": fields["family"] or self._default_family()}
        last = self.earlier[-1]
        return fields | {
            "family": self.content.own_label("family") or last.family.name,
            "subject": self.content.own_label("subject") or last.subject or fields["subject"],
            "session": last.session or fields["session"],
            "task": self.content.task or last.task,
            "receipt": self._new_receipt(),
            "metadata": fields["metadata"] | {"continues": last.pk},
        }

    def _default_family(self) -> str:
        families = self.actor.families or ()
        if len(families) == 1:
            return min(families)
        return self.content.service or self.trace.token.name.replace("/", "-")


class _SpansGone(Exception):
    """Raised when another worker has recorded these spans, or they were erased."""


def sweep() -> None:
    if _due().exists():
        async_task("memoryreview.tasks.record_traces")
    if Chore.claim("forget traces", timedelta(minutes=1)):
        _delete_old()


def flush_due() -> None:
    deadline = time.monotonic() + _TASK_SECONDS
    while time.monotonic() < deadline and (trace := _due().select_related("token__project").first()):
        # If this worker is killed, the trace falls due again.
        if _due().filter(pk=trace.pk).update(due_at=timezone.now() + _LEASE, attempts=F("attempts") + 1):
            try:
                with suppress(_SpansGone):
                    _Flush(trace).run()
            except Exception:
                # One trace must not hold up the rest. Its attempts are counted.
                logger.exception("Recording a trace from the token %r failed.", trace.token.name)


def _due() -> QuerySet[Trace]:
    return Trace.objects.filter(due_at__lte=timezone.now()).defer("seen").order_by("due_at")


def _delete_old() -> None:
    now = timezone.now()
    idle = Trace.objects.filter(due_at=None)
    recorded = Exists(Trace.episodes.through.objects.filter(trace=OuterRef("pk")))
    empty = idle.filter(~recorded, closed=False, problem=None)
    for traces, retention in ((idle, RETENTION), (empty, _RETENTION_WITHOUT_CONVERSATION)):
        old = traces.filter(touched_at__lt=now - retention).select_for_update().values_list("pk", flat=True)
        # Lock the rows, or a span that arrives now would be deleted with its trace.
        with transaction.atomic():
            for batch in in_batches(Trace.objects.only("pk"), "pk", old[:_DELETE_BATCH_SIZE]):
                batch.delete()


class _Flush:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.row = Trace.objects.filter(pk=trace.pk)
        self.ids = list(trace.spans.order_by("pk").values_list("pk", flat=True))
        # Spans that arrive from now on are left for the next flush.
        self.spans = trace.spans.filter(pk__lte=max(self.ids, default=0)).order_by("pk")

    def run(self) -> None:
        try:
            if self.trace.attempts >= MAX_ATTEMPTS:
                raise Refusal("Recording it failed several times. The server's log says why.")
            self._record()
        except Refusal as refusal:
            with self._locked():
                staged_spans.refuse(self.trace, str(refusal))

    def _record(self) -> None:
        actor = actor_of(self.trace.token)
        actor.require(PROPOSERS)
        spans = {pk: Span.from_json(body) for pk, body in self.spans.values_list("pk", "body").iterator(100)}
        earlier = list(self.trace.episodes.select_related("family").defer("search_text").order_by("seq"))
        if not spans:
            raise _SpansGone
        part = TracePart(self.trace, list(spans.values()), earlier, actor)
        with self._locked():
            if self.trace.episodes.filter(erased_seq__isnull=False).exists():
                raise NotFound("The episode that it would continue was erased or pruned.")
            part.save()
            if part.episode or earlier:
                self._finish(keep=set(), problem=None)
            else:
                problem = _why_no_messages(part.content) or self.trace.problem
                self._finish(keep=_spans_with_labels(spans), problem=problem)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Take the project's lock, and check that nobody has recorded or erased the spans meanwhile."""
        with write(Actor.system(self.trace.token.project, "traces")):
            if not self.ids or self.spans.count() != len(self.ids):
                raise _SpansGone
            yield

    def _finish(self, keep: set[int], problem: str | None) -> None:
        for batch in in_batches(StagedSpan.objects.all(), "pk", set(self.ids) - keep):
            batch.delete()
        later = self.trace.spans.filter(pk__gt=self.ids[-1]).values_list("body", flat=True)
        if size := sum(len(body.encode()) for body in later):
            self.row.update(waiting_since=timezone.now(), waiting_bytes=size, attempts=0, problem=problem)
        else:
            self.row.update(**staged_spans.NOTHING_WAITING, problem=problem)


def _why_no_messages(trace: ReconstructedTrace) -> str | None:
    if trace.incomplete:
        return f"Its messages are missing, because {trace.incomplete}."
    return _NO_CONTENT if trace.called_a_model else None


def _spans_with_labels(spans: dict[int, Span]) -> set[int]:
    """Return the ids of spans to keep: one for each distinct set of labels.

    A root span may name the subject long before the conversation arrives.
    """
    kinds = {(*span.labels.items(), None, *span.resource_labels.items()): pk for pk, span in spans.items()}
    return {pk for kind, pk in kinds.items() if any(kind)}
