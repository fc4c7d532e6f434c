"""Writes a decision, its versions and its audit event together."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from memoryreview.core import trials
from memoryreview.core.audit.log import Log, LogEntry
from memoryreview.core.memories.blast_radius import descendants
from memoryreview.core.memories.changes import Change
from memoryreview.core.memories.writer import write_versions
from memoryreview.evidence.checks import sketches
from memoryreview.evidence.checks.findings import Stored
from memoryreview.evidence.replay import scheduling
from memoryreview.models import Decision, Family, Memory, Proposal, Recheck, ShownFindings, Version
from memoryreview.recall import cache
from memoryreview.review import rechecks, triage
from memoryreview.vocabulary import SERVES_TEXT, Action, Op, State, Status, TrialEnd

_PAST_TENSE: dict[str, str] = {
    Action.APPROVE: "approved",
    Action.ABSORB: "absorbed",
    Action.DOWNGRADE: "downgraded",
    Action.REJECT: "rejected",
    Action.WITHDRAW: "withdrawn",
    Action.UNDO: "undone",
    Action.EDIT: "edited",
    Action.REVERT: "reverted",
    Action.RETIRE: "retired",
    Action.REAFFIRM: "reaffirmed",
    Action.ROLLBACK: "rolled_back",
    Action.PIN: "pinned",
    Action.ERASE: "retired",
}


def record_on_proposal(
    log: Log,
    proposal: Proposal,
    decision: Decision,
    changes: Sequence[Change],
    findings: list[Stored] | None = None,
) -> Decision:
    decision.proposal, decision.revision = proposal, proposal.current
    scheduling.stop(proposal)
    trials.end_on_proposal(log, proposal, TrialEnd.DECISION)
    decision.by_author = log.actor.name == proposal.actor
    action = f"proposal.{_PAST_TENSE[decision.action]}"
    entry = log.event(action, proposal.pk, proposal.family, revision=proposal.current.number)
    versions = _save(log, entry, decision, changes, proposal.subject)
    if findings:
        checks = [[finding["check"], finding["severity"]] for finding in findings]
        entry.save(ShownFindings(decision=decision, checks=checks, findings=findings))
    proposal.state = decision.state or proposal.state
    proposal.decision = None if proposal.pending else decision
    proposal.memory = versions[0].memory if versions and not proposal.pending else None
    proposal.save(update_fields=["state", "decision", "memory"])
    if proposal.state in (State.PENDING, State.REJECTED):
        sketches.remember_proposal(proposal)
    else:
        sketches.forget_proposal(proposal)
    triage.rank(proposal)
    return decision


def record_on_memory(log: Log, memory: Memory, decision: Decision, changes: Sequence[Change]) -> Decision:
    entry = log.event(f"memory.{_PAST_TENSE[decision.action]}", memory.pk, memory.family)
    _save(log, entry, decision, changes, memory.subject)
    return decision


def record_new_memory(
    log: Log, family: Family, subject: str | None, decision: Decision, change: Change
) -> None:
    entry = log.event(f"memory.{_PAST_TENSE[decision.action]}", "", family)
    entry.target = _save(log, entry, decision, [change], subject)[0].memory_id


def record_on_family(log: Log, family: Family, decision: Decision, changes: Sequence[Change]) -> Decision:
    # After a rollback, agents must get exactly what they got then.
    for trial in trials.running_trials(family):
        trials.end(log, trial, TrialEnd.DECISION)
    _save(
        log, log.event(f"family.{_PAST_TENSE[decision.action]}", family.pk, family), decision, changes, None
    )
    return decision


def _save(
    log: Log, entry: LogEntry, decision: Decision, changes: Sequence[Change], subject: str | None
) -> list[Version]:
    entry.save(decision)
    logged = {name: getattr(decision, name) for name in ("to", "in_bulk", "by_author", "override")}
    entry.data.update({name: value for name, value in logged.items() if value}, decision=decision.pk)
    rejected = list(_rejected_versions(decision, changes))
    for version in rejected:
        if version.status in SERVES_TEXT:
            sketches.remember_version(version)
    versions = write_versions(entry, decision, changes, subject=subject)
    for family_id, subject_served in {(each.memory.family_id, each.memory.subject) for each in versions}:
        _refresh_index_on_commit(family_id, subject_served)
    for family in {each.memory.family_id: each.memory.family for each in versions}.values():
        trials.end_on_memories(log, family, (each.memory_id for each in versions))
    if decision.action != Action.ABSORB:
        Recheck.objects.filter(memory__in=[version.memory_id for version in versions], open=True).update(
            open=False
        )
    if decision.action in (Action.REVERT, Action.ROLLBACK):
        for descendant in descendants(rejected):
            rechecks.flag(log, descendant.memory.current, "descendant", because=descendant.under)
    Family.objects.filter(pk=entry.family and entry.family.pk).update(reviewed_seq=entry.seq)
    return versions


def _refresh_index_on_commit(family_id: str, subject: str | None) -> None:
    transaction.on_commit(lambda: cache.refresh(family_id, subject), robust=True)


def _rejected_versions(decision: Decision, changes: Sequence[Change]) -> Iterator[Version]:
    """Yield the versions that this decision reverts or retires, so that checks notice if their text returns.

    An undo only corrects a mistake, and a merge carries its targets' text forward, so neither rejects
    anything.
    """
    if decision.action == Action.UNDO or (decision.proposal and decision.proposal.op == Op.MERGE):
        return
    for change in changes:
        if change.memory and (change.restores is not None or change.status == Status.RETIRED):
            first = change.memory.current.number if change.restores is None else change.restores + 1
            yield from change.memory.versions.filter(number__gte=first).exclude(status=Status.RETIRED)
