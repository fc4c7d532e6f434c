"""Live trials as recall sees them: which arm a request is in, and what that arm may be served."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from django.db.models import Q

from memoryreview.core.episodes.exposures import Assignment, assign
from memoryreview.core.episodes.receipts import TrialMark
from memoryreview.core.proposals.revisions import RevisionDraft, effects
from memoryreview.models import LiveTrial
from memoryreview.recall.budget import OnTrial, Packed
from memoryreview.recall.entries import IndexEntry, planned_entries
from memoryreview.recall.index import Index
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import Status, TrialUnit


@dataclass(frozen=True, slots=True)
class RunningTrial:
    id: str
    hash_key: str
    share: float
    unit: str
    # What only the change arm gets, and what only the control gets, as {version id: memory id}.
    adds: dict[str, str]
    replaces: dict[str, str]


@dataclass(frozen=True)
class RunningTrials:
    """The trials on one index's memories. Their texts have an index of their own, which only recall reads."""

    trials: Sequence[RunningTrial] = ()
    texts: Index = field(default_factory=Index)


NO_TRIALS = RunningTrials()


def load(family_id: str, family: str, subject: str | None, seq: int | None = None) -> RunningTrials:
    """Load the trials that are running, or that were at the audit event `seq`."""
    running = Q(ended_seq=None) if seq is None else Q(seq__lte=seq) & ~Q(ended_seq__lte=seq)
    rows = LiveTrial.objects.filter(running, family=family_id).defer(*LiveTrial.bulky).order_by("seq")
    trials, entries = [], []
    for trial in rows.select_related("proposal", "revision", "withheld__memory"):
        owner = trial.proposal or (trial.withheld and trial.withheld.memory)
        if owner and owner.subject == subject:
            entries += (own := list(_entries(trial, family, subject)))
            adds = {entry.version_id: entry.id for entry in own}
            trials.append(
                RunningTrial(trial.pk, trial.hash_key, trial.share, trial.unit, adds, trial.replaces)
            )
    return RunningTrials(trials, Index(entries)) if trials else NO_TRIALS


def _entries(trial: LiveTrial, family: str, subject: str | None) -> Iterator[IndexEntry]:
    """Yield the text on trial, if there is one, in the shape that its approval would give it."""
    if trial.proposal is None or trial.revision is None or trial.revision.erased:
        return
    draft = RevisionDraft.of(trial.revision)
    changes = [each for each in effects(trial.proposal.op, draft, Status.ACTIVE) if each.serves_text]
    for entry in planned_entries(changes, family, subject):
        yield replace(
            entry,
            id=entry.id or "mem_" + trial.pk.partition("_")[2],
            version_id=trial.revision.pk,
            version=draft.targets[0].number + 1 if entry.id else 1,
            seq=trial.seq,
            created_at=trial.created_at,
        )


class Placed(NamedTuple):
    """A request's arm in one trial. With no assignment, it is not in the trial, and gets the control."""

    trial: RunningTrial
    assignment: Assignment | None


def place(wanted: RecallIn, running: Sequence[RunningTrials]) -> list[Placed]:
    if not any(each.trials for each in running):
        return []
    subject = wanted.subject and f"subject:{wanted.subject}"
    query = " ".join(wanted.query.split())
    names = {
        TrialUnit.SUBJECT.value: subject,
        TrialUnit.SESSION.value: f"session:{wanted.session}"
        if wanted.session
        else subject or (query and f"query:{query}"),
    }
    return [
        Placed(trial, assign(name, trial.hash_key, trial.share) if (name := names[trial.unit]) else None)
        for each in running
        for trial in each.trials
    ]


def on_trial(placed: Sequence[Placed], running: Sequence[RunningTrials]) -> OnTrial:
    """`running` has the shared memories' trials first, and then the subject's."""
    hidden: dict[str, str] = {}
    for trial, assignment in placed:
        hidden |= trial.replaces if assignment and assignment.in_change else trial.adds
    shared, *personal = ([each.texts] if each.texts else [] for each in running)
    return OnTrial(shared, [index for each in personal for index in each], hidden)


def that_mattered(placed: Sequence[Placed], packed: Packed) -> list[Placed]:
    """Keep the trials in whose other arm the prompt would differ. Both arms get the same answer."""
    reached = {*packed.version_ids, *packed.held_back}
    return [
        each
        for each in placed
        if not (reached.isdisjoint(each.trial.adds) and reached.isdisjoint(each.trial.replaces))
    ]


def marks(placed: Sequence[Placed], packed: Packed) -> list[TrialMark]:
    return [
        TrialMark(trial.id, assignment.unit, bool(trial.adds.keys() & packed.version_ids) != assignment.mask)
        for trial, assignment in placed
        if assignment
    ]
