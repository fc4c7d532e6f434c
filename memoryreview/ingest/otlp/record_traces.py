"""Records each trace that has fallen quiet. One transaction adds its episode and deletes its spans."""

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
from memoryreview.ingest.formats.spans.reconstruct import TraceReading
from memoryreview.ingest.formats.spans.span import Span
from memoryreview.ingest.otlp import staged
from memoryreview.lib.errors import Conflict, NotFound, Refusal
from memoryreview.lib.text.cleaning import cleaned
from memoryreview.models import Chore, Episode, StagedSpan, Trace
from memoryreview.models.queries import in_batches
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn

logger = logging.getLogger(__name__)
KEPT = timedelta(days=7)
# Most traces of a web service hold no conversation, and are not worth remembering for long.
_KEPT_WITHOUT_CONVERSATION = timedelta(hours=1)
# Just under a tick, so that a backlog takes one worker and not all of them.
_TASK_SECONDS = 14
_LEASE = timedelta(seconds=30)
MOST_ATTEMPTS = 5
_FORGOTTEN_AT_A_TIME = 5000
_NO_CONTENT = (
    "Its model calls came without their messages. Switch on content capture in the instrumentation, "
    "and have it put the messages on spans."
)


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


class _Overtaken(Exception):
    """Another worker has recorded these spans, or they were erased."""


def sweep() -> None:
    if _due().exists():
        async_task("memoryreview.tasks.record_traces")
    if Chore.claim("forget traces", timedelta(minutes=1)):
        _forget_old()


def flush_due() -> None:
    deadline = time.monotonic() + _TASK_SECONDS
    while time.monotonic() < deadline and (trace := _due().select_related("token__project").first()):
        # If this worker is killed, the trace falls due again.
        if _due().filter(pk=trace.pk).update(due_at=timezone.now() + _LEASE, attempts=F("attempts") + 1):
            try:
                with suppress(_Overtaken):
                    _Flush(trace).run()
            except Exception:
                # One trace must not hold up the rest. Its attempts are counted.
                logger.exception("Recording a trace from the token %r failed.", trace.token.name)


def _due() -> QuerySet[Trace]:
    return Trace.objects.filter(due_at__lte=timezone.now()).defer("seen").order_by("due_at")


def _forget_old() -> None:
    now = timezone.now()
    idle = Trace.objects.filter(due_at=None)
    recorded = Exists(Trace.episodes.through.objects.filter(trace=OuterRef("pk")))
    silent = idle.filter(~recorded, closed=False, problem=None)
    for traces, kept in ((idle, KEPT), (silent, _KEPT_WITHOUT_CONVERSATION)):
        old = traces.filter(touched_at__lt=now - kept).select_for_update().values_list("pk", flat=True)
        # Locked, or a span that arrives just now would go with its trace.
        with transaction.atomic():
            for batch in in_batches(Trace.objects.only("pk"), "pk", old[:_FORGOTTEN_AT_A_TIME]):
                batch.delete()


class _Flush:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.row = Trace.objects.filter(pk=trace.pk)
        self.ids = list(trace.spans.order_by("pk").values_list("pk", flat=True))
        # Those that arrive from now on are for the next flush.
        self.spans = trace.spans.filter(pk__lte=max(self.ids, default=0)).order_by("pk")

    def run(self) -> None:
        try:
            if self.trace.attempts >= MOST_ATTEMPTS:
                raise Refusal("Recording it failed several times. The server's log says why.")
            self._record()
        except Refusal as refusal:
            with self._locked():
                staged.refuse(self.trace, str(refusal))

    def _record(self) -> None:
        actor = actor_of(self.trace.token)
        actor.require(PROPOSERS)
        spans = {pk: Span.unpack(body) for pk, body in self.spans.values_list("pk", "body").iterator(100)}
        earlier = list(self.trace.episodes.select_related("family").defer("search_text").order_by("seq"))
        if not spans:
            raise _Overtaken
        instalment = Instalment(self.trace, list(spans.values()), earlier, actor)
        with self._locked():
            if self.trace.episodes.filter(erased_seq__isnull=False).exists():
                raise NotFound("The episode that it would continue was erased or pruned.")
            instalment.save()
            if instalment.episode or earlier:
                self._settle(keep=set(), problem=None)
            else:
                problem = _NO_CONTENT if instalment.reading.called_a_model else self.trace.problem
                self._settle(keep=_labelled(spans), problem=problem)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Whoever records, refuses or erases spans deletes them under this same lock."""
        with write(Actor.system(self.trace.token.project, "traces")):
            if not self.ids or self.spans.count() != len(self.ids):
                raise _Overtaken
            yield

    def _settle(self, keep: set[int], problem: str | None) -> None:
        for batch in in_batches(StagedSpan.objects.all(), "pk", set(self.ids) - keep):
            batch.delete()
        later = self.trace.spans.filter(pk__gt=self.ids[-1]).values_list("body", flat=True)
        if size := sum(len(body.encode()) for body in later):
            self.row.update(waiting_since=timezone.now(), waiting_bytes=size, attempts=0, problem=problem)
        else:
            self.row.update(**staged.NOTHING_WAITING, problem=problem)


def _labelled(spans: dict[int, Span]) -> set[int]:
    """A root may come long before the conversation that it names a subject for. One of each kind is kept."""
    kinds = {(*span.labels.items(), None, *span.resource_labels.items()): pk for pk, span in spans.items()}
    return {pk for kind, pk in kinds.items() if any(kind)}
