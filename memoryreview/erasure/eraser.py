"""Previews an erasure, and carries it out in one transaction."""

from dataclasses import dataclass, replace

from memoryreview.core import trials
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.audit.queries import snapshot
from memoryreview.core.audit.tombstones import blank_rows
from memoryreview.core.memories.changes import Change
from memoryreview.erasure import inventory, leftovers
from memoryreview.erasure.build_plan import plan_erasure
from memoryreview.erasure.copies import erase_replay_copies, erase_steps, forget_subject
from memoryreview.erasure.opinions import erase_opinions
from memoryreview.erasure.patterns import erase_from_patterns
from memoryreview.erasure.plan import Plan
from memoryreview.evidence.checks.compare.reading import forget_readings
from memoryreview.evidence.checks.findings import for_agents
from memoryreview.ingest.otlp.staged_spans import erase_staged
from memoryreview.lib.errors import Conflict
from memoryreview.models import (
    Case,
    Comment,
    Content,
    Decision,
    Episode,
    Exposure,
    Family,
    ImportedEntry,
    ImportedStore,
    Memory,
    Note,
    Project,
    Proposal,
    Revision,
    Sketch,
    Upload,
    Version,
)
from memoryreview.models.queries import among, in_batches
from memoryreview.recall import vectors
from memoryreview.recall.cache import drop_families
from memoryreview.review import rechecks
from memoryreview.review.propose import take_back
from memoryreview.review.record_decision import record_on_memory
from memoryreview.review.triage import check_and_store
from memoryreview.schemas.erasures import ErasureIn
from memoryreview.vocabulary import Action, Status, TrialEnd

_MENTION_WARNING = (
    "This names someone, or repeats something, that has just been erased. Check it before you approve it."
)
_NO_DETAILS: dict[str, object] = {"spans": [], "episodes": [], "memory": None, "proposal": None, "mend": None}


@dataclass(frozen=True)
class Erasure:
    kind: str
    plan: Plan
    items: list[inventory.Item]

    @property
    def message(self) -> str | None:
        hint = "Names must match exactly, and it may have been erased already."
        return f"Nothing is stored for this {self.kind}. {hint}" if self.plan.empty else None


def preview(data: ErasureIn, *, actor: Actor) -> Erasure:
    with snapshot():
        plan = plan_erasure(data, actor=actor)
        return Erasure(data.kind, plan, inventory.list_items(plan))


def erase(data: ErasureIn, *, actor: Actor) -> Erasure:
    """Erase the data.

    If `data.seen` is given, raise unless the same lessons and cases go as in that preview.
    """
    with write(actor) as log:
        plan = plan_erasure(data, actor=actor)
        if data.seen is not None and data.seen != plan.mark:
            raise Conflict(
                "What this would erase has changed since the preview. Nothing was erased. Look again."
            )
        erasure = Erasure(data.kind, plan, inventory.list_items(plan))
        if plan.empty:
            return erasure
        _take_out_of_use(log, plan)
        purge(actor.project, plan, blank_rows(log, "data.erased", plan.target, plan.rows, of=data.kind))
        if data.subject:
            forget_subject(actor.project, data.subject)
        leftovers.schedule_scrub()
    for proposal in plan.warned:
        # Rerun the checks now, so that the queue shows the warning.
        check_and_store(proposal.pk, actor.project)
    return erasure


def _take_out_of_use(log: Log, plan: Plan) -> None:
    """Withdraw, retire or flag the affected lessons, and remove the affected cases."""
    for proposal in plan.withdrawn:
        trials.end_on_proposal(log, proposal, TrialEnd.ERASURE)
        take_back(log, proposal)
    for memory in plan.retired:
        record_on_memory(log, memory, Decision(action=Action.ERASE), [_retirement_without_text(memory)])
    for memory in plan.flagged:
        cause = "erased-words" if memory.pk in plan.mentions[Memory] else "erased-source"
        rechecks.flag(log, memory.current, cause)
    for proposal in plan.warned:
        trials.end_on_proposal(log, proposal, TrialEnd.ERASURE)
        if proposal.pk in plan.mentions[Proposal]:
            entry = log.event("proposal.commented", proposal.pk, proposal.family)
            entry.save(Comment(proposal=proposal, text=_MENTION_WARNING))
    remove_cases(log, plan)


def remove_cases(log: Log, plan: Plan) -> None:
    for case in among(Case.objects.filter(removed=False).defer(*Case.bulky), "pk", plan.rows[Case]):
        log.event("case.removed", case.pk, case.family)
        Case.objects.filter(pk=case.pk).update(removed=True)


def _retirement_without_text(memory: Memory) -> Change:
    sources = tuple(replace(source, quote=None) for source in memory.current.content.sources)
    return Change(memory, Status.RETIRED, Content(kind=memory.current.kind, sources=sources))


def purge(project: Project, plan: Plan, seq: int) -> None:
    """Erase the copies outside the audit chain, such as caches and indexes. `seq` is the erasure's event."""
    erase_replay_copies(plan.copies)
    erase_opinions(project, plan)
    erase_from_patterns(plan.rows[Episode], plan.diagnoses)
    for exposures in in_batches(Exposure.objects.all(), "episode", plan.rows[Episode]):
        exposures.update(unit=None)
    for notes in in_batches(Note.objects.all(), "pk", plan.notes):
        notes.delete()
    erase_staged(plan.staged)
    Upload.objects.filter(pk__in=plan.uploads).delete()
    for proposal in among(Proposal.objects.only("findings"), "pk", plan.findings):
        # A waiting proposal is checked again when it is next opened or decided.
        proposal.findings = [finding | _NO_DETAILS for finding in for_agents(proposal.findings)]
        proposal.checked_seq = -1
        proposal.save(update_fields=["findings", "checked_seq"])
    for proposal in plan.proposals.values():
        _purge_proposal(plan, proposal)
    for memories in in_batches(Memory.objects.all(), "current", plan.rows[Version]):
        memories.update(search_text=None)
    for sketches in in_batches(Sketch.objects.all(), "version", plan.rows[Version]):
        sketches.delete()
    vectors.forget(plan.rows[Version] | plan.rows[Revision] | plan.rows[Case])
    families = {memory.family_id for memory in plan.memories.values()}
    families |= {each.family_id for each in among(Episode.objects.only("family"), "pk", plan.rows[Episode])}
    # A proposal's text may be in an index too, if it was on trial.
    families |= {proposal.family_id for proposal in plan.proposals.values()}
    Family.objects.filter(pk__in=families).update(purged_seq=seq)
    erase_steps(plan.steps, families)
    drop_families(families)
    forget_readings()


def _purge_proposal(plan: Plan, proposal: Proposal) -> None:
    blanks = ["task_digest"]
    if not plan.rows[Revision].isdisjoint(proposal.revisions.values_list("pk", flat=True)):
        blanks.append("fingerprint")
        ImportedStore.objects.filter(entries__proposal=proposal).update(name="An imported store", copies=[])
        ImportedEntry.objects.filter(proposal=proposal).delete()
    if plan.erases(proposal.current):
        blanks.append("search_text")
        Sketch.objects.filter(proposal=proposal).delete()
    Proposal.objects.filter(pk=proposal.pk).update(**dict.fromkeys(blanks))
