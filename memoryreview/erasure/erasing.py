"""Carries an erasure out, in one transaction."""

from dataclasses import replace

from memoryreview.access import Actor
from memoryreview.agents.routing import drop_profiles
from memoryreview.audit.history import snapshot
from memoryreview.audit.log import Log, write
from memoryreview.audit.tombstones import bury
from memoryreview.checks.compare.reading import forget_readings
from memoryreview.checks.findings import for_agents
from memoryreview.consolidation.erasing import erase_steps, forget_subject
from memoryreview.erasure import leftovers
from memoryreview.erasure.plan import Plan
from memoryreview.erasure.planning import plan_erasure
from memoryreview.errors import Conflict
from memoryreview.importers.live.staged import erase_staged
from memoryreview.inputs.erasures import ErasureIn
from memoryreview.memories.changes import Change
from memoryreview.models import (
    Case,
    Content,
    Decision,
    Episode,
    Family,
    ImportedEntry,
    ImportedStore,
    Memory,
    Note,
    Proposal,
    Revision,
    Sketch,
    Upload,
    Version,
)
from memoryreview.models.queries import among, in_batches
from memoryreview.recall import vectors
from memoryreview.recall.shelves import drop_families
from memoryreview.replay.erasing import erase_copies
from memoryreview.review import rechecks
from memoryreview.review.propose import take_back
from memoryreview.review.record import record_on_memory
from memoryreview.review.triage import open_proposal
from memoryreview.vocabulary import Action, Status

_NO_DETAILS: dict[str, object] = {"spans": [], "episodes": [], "memory": None, "proposal": None, "mend": None}


def preview(data: ErasureIn, *, actor: Actor) -> Plan:
    with snapshot():
        return plan_erasure(data, actor=actor)


def erase(data: ErasureIn, *, actor: Actor, seen: str | None = None) -> Plan:
    """`seen` is the previewed plan's mark. Rule 4: if more would now be lost, nothing changes."""
    with write(actor) as log:
        plan = plan_erasure(data, actor=actor)
        if seen is not None and seen != plan.mark:
            raise Conflict("What this would retire or withdraw has changed since the preview. Look again.")
        if plan.empty:
            return plan
        _take_out_of_use(log, plan)
        purge(plan, bury(log, "data.erased", plan.target, plan.rows, of=data.kind))
        if data.subject:
            forget_subject(actor.project, data.subject)
        leftovers.clear()
    for proposal in plan.warned:
        # Checked again now, so that the queue shows the warning.
        open_proposal(proposal.pk, actor=actor)
    return plan


def _take_out_of_use(log: Log, plan: Plan) -> None:
    for proposal in plan.withdrawn:
        take_back(log, proposal)
    for memory in plan.retired:
        record_on_memory(log, memory, Decision(action=Action.ERASE), [_wordless_retirement(memory)])
    for memory in plan.flagged:
        rechecks.flag(log, memory.current, "erased-source")
    for case in among(Case.objects.filter(removed=False).defer("messages"), "pk", plan.rows[Case]):
        log.event("case.removed", case.pk, case.family)
        Case.objects.filter(pk=case.pk).update(removed=True)


def _wordless_retirement(memory: Memory) -> Change:
    sources = tuple(replace(source, quote=None) for source in memory.current.content.sources)
    return Change(memory, Status.RETIRED, Content(kind=memory.current.kind, sources=sources))


def purge(plan: Plan, seq: int) -> None:
    """The copies that no seal covers. `seq` is the event that made the tombstones."""
    erase_copies(plan.copies)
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
    Family.objects.filter(pk__in=families).update(purged_seq=seq)
    erase_steps(plan.steps, families | {proposal.family_id for proposal in plan.proposals.values()})
    drop_families(families)
    drop_profiles(families)
    forget_readings()


def _purge_proposal(plan: Plan, proposal: Proposal) -> None:
    blanks = ["task_digest"]
    if not plan.rows[Revision].isdisjoint(proposal.revisions.values_list("pk", flat=True)):
        blanks.append("fingerprint")
        ImportedStore.objects.filter(entries__proposal=proposal).update(name="An imported store", copies=[])
        ImportedEntry.objects.filter(proposal=proposal).delete()
    if plan.takes(proposal.current):
        blanks.append("search_text")
        Sketch.objects.filter(proposal=proposal).delete()
    Proposal.objects.filter(pk=proposal.pk).update(**dict.fromkeys(blanks))
