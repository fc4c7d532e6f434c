"""Keeps a proposal's findings up to date, and ranks it in the review queue by risk.

A revision is saved first, and checked once the lock is free. Until then it is `unchecked`, and whatever
depends on its findings runs the checks itself.
"""

from collections.abc import Iterable

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checked_write import Unlocked
from memoryreview.evidence.checks import findings
from memoryreview.evidence.freshness import Inputs, last_seq
from memoryreview.models import Project, Proposal
from memoryreview.review import rechecks
from memoryreview.vocabulary import Op, Result, Severity, State

# Risk weights. Each outweighs any number of findings of the next weight down.
_BLOCKED, _DANGEROUS, _FAILED, WARNED = 40_000, 20_000, 10_000, 100
_DANGEROUS_CHECKS = ("injection", "sensitive")
_SERIOUS_CHECKS = ("conflict", "lost-condition", "collapse", "unsupported", "rejected-before")


def open_proposal(proposal_id: str, *, actor: Actor) -> Proposal:
    """Return the proposal with findings that are up to date. This writes nothing."""
    proposal = get_proposal(proposal_id, actor=actor)
    if _is_out_of_date(proposal):
        proposal.findings = _examine(proposal)
    return proposal


def refresh_findings(log: Log, unlocked: Unlocked, proposal: Proposal) -> None:
    """Bring the findings up to date, inside a `checked_write` that depends on them."""
    if _is_out_of_date(proposal):
        draft = RevisionDraft.of(proposal.current)
        found = findings.examine_unlocked(
            unlocked, proposal.family, proposal.subject, proposal.op, draft, proposal
        )
        _store(log, proposal, found, last_seq(proposal.project_id))


def check_revisions(proposals: Iterable[Proposal]) -> None:
    """Check those that are unchecked, and store their findings. Call it outside any `write` block."""
    for proposal in proposals:
        if proposal.unchecked:
            checked = check_and_store(proposal.pk, proposal.project)
            if checked.current_id == proposal.current_id:
                proposal.findings, proposal.checked_seq = checked.findings, checked.checked_seq


def check_and_store(proposal_id: str, project: Project) -> Proposal:
    """Bring the stored findings, and the place in the queue, up to date. Call it outside any `write` block.

    If the family changes meanwhile they are stored all the same, as their `seq` shows them to be out of date.
    """
    actor = Actor.system(project, "checks")
    while True:
        seq = last_seq(project.pk)
        read = get_proposal(proposal_id, actor=actor)
        if not _is_out_of_date(read):
            return read
        found = _examine(read)
        with write(actor) as log:
            proposal = get_proposal(proposal_id, actor=actor)
            if proposal.checked_seq >= seq or proposal.current_id != read.current_id:
                return proposal
            if not _inputs(proposal, seq).erased():
                _store(log, proposal, found, seq)
                return proposal


def _is_out_of_date(proposal: Proposal) -> bool:
    seq = proposal.checked_seq
    return proposal.pending and (seq < proposal.family.reviewed_seq or _inputs(proposal, seq).changed())


def _inputs(proposal: Proposal, seq: int) -> Inputs:
    return Inputs(proposal.family, proposal.subject, proposal.current.content, seq)


def _examine(proposal: Proposal) -> list[findings.Stored]:
    draft = RevisionDraft.of(proposal.current)
    return findings.examine(proposal.family, proposal.subject, proposal.op, draft, proposal)


def _store(log: Log, proposal: Proposal, found: list[findings.Stored], seq: int) -> None:
    is_new, old_group = proposal.findings is None and proposal.current.number == 1, proposal.group
    proposal.findings, proposal.checked_seq = found, seq
    proposal.group = _group_of_duplicate(proposal) or old_group
    proposal.save(update_fields=["findings", "checked_seq", "group"])
    rank(proposal)
    if proposal.group != old_group:
        _rank_group(proposal, old_group)
    if is_new:
        rechecks.flag_contradicted(log, proposal)


def _group_of_duplicate(proposal: Proposal) -> int | None:
    duplicates = [f["proposal"] for f in proposal.findings if f["check"] == "duplicate" and f["proposal"]]
    # An update stays grouped with the other proposals for the same memory.
    if not duplicates or proposal.op != Op.ADD:
        return None
    return Proposal.objects.filter(pk=duplicates[0], op=Op.ADD).values_list("group", flat=True).first()


def rank(proposal: Proposal) -> None:
    """Store the proposal's risk. A group of related proposals sorts together, by its riskiest member."""
    proposal.own_risk = risk(proposal)
    proposal.save(update_fields=["own_risk"])
    proposal.risk = _rank_group(proposal, proposal.group)
    proposal.save(update_fields=["risk"])


def _rank_group(changed: Proposal, group: int) -> int:
    """Give the group's other members its highest risk. They all hold the same, so one speaks for the rest."""
    members = Proposal.objects.filter(project=changed.project_id, state=State.PENDING, group=group)
    highest: int = members.order_by("-own_risk").values_list("own_risk", flat=True).first() or 0
    others = members.exclude(pk=changed.pk)
    if others.order_by("seq").values_list("risk", flat=True).first() not in (None, highest):
        others.update(risk=highest)
    return highest


def risk(proposal: Proposal) -> int:
    """Score a proposal by its problems first, then by how widely it is served and what it would overwrite."""
    severities = {finding["check"]: finding["severity"] for finding in reversed(proposal.findings or [])}
    raised = [check for check, severity in severities.items() if severity != Severity.INFO]
    score = _BLOCKED * (Severity.BLOCK in severities.values())
    score += _DANGEROUS * any(check in _DANGEROUS_CHECKS for check in raised)
    score += _FAILED * bool(proposal.replay and proposal.replay.verdict == Result.FAIL)
    score += sum(WARNED * (3 if check in _SERIOUS_CHECKS else 1) for check in raised)
    return (
        score
        + 20 * (proposal.subject is None)
        + 10 * (proposal.op != Op.ADD)
        + 5 * ("low-value" not in severities)
    )
