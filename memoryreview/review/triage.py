"""Keeps a proposal's findings up to date, and ranks it in the review queue by risk."""

from django.db.models import F, Max

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.core.proposals.queries import get_proposal, visible_proposals
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks import findings, sketches
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Proposal
from memoryreview.vocabulary import Op, Result, Severity, State

# Risk weights. Each outweighs any number of findings of the next weight down.
_BLOCKED, _DANGEROUS, _FAILED, WARNED = 40_000, 20_000, 10_000, 100
_DANGEROUS_CHECKS = ("injection", "sensitive")
_SERIOUS_CHECKS = ("conflict", "lost-condition", "collapse", "unsupported", "rejected-before")


def open_proposal(proposal_id: str, *, actor: Actor) -> Proposal:
    """Return the proposal, rerunning its checks first if the family has changed since they last ran."""
    outdated = visible_proposals(actor=actor).filter(
        state=State.PENDING, checked_seq__lt=F("family__reviewed_seq")
    )
    if not outdated.filter(pk=clean(proposal_id)).exists():
        return get_proposal(proposal_id, actor=actor)
    with write(actor):
        proposal = get_proposal(proposal_id, actor=actor)
        refresh_findings(proposal)
    return proposal


def needs_checking(proposal: Proposal) -> bool:
    return proposal.pending and proposal.checked_seq < proposal.family.reviewed_seq


def refresh_findings(proposal: Proposal) -> None:
    """Rerun the checks if the family has changed since they last ran."""
    if needs_checking(proposal):
        _check(proposal)


def check_revision(proposal: Proposal) -> None:
    """Run the checks on a new revision, and store its sketch for finding similar proposals."""
    _check(proposal)
    sketches.remember_proposal(proposal)


def _check(proposal: Proposal) -> None:
    family = proposal.family
    proposal.findings = findings.examine(
        family, proposal.subject, proposal.op, RevisionDraft.of(proposal.current), proposal
    )
    proposal.checked_seq, old_group = family.reviewed_seq, proposal.group
    proposal.group = _group_of_duplicate(proposal) or old_group
    proposal.save(update_fields=["findings", "checked_seq", "group"])
    rank(proposal)
    if proposal.group != old_group:
        _rank_group(proposal.project_id, old_group)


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
    proposal.risk = _rank_group(proposal.project_id, proposal.group)


def _rank_group(project_id: int, group: int) -> int:
    members = Proposal.objects.filter(project=project_id, state=State.PENDING, group=group)
    highest: int = members.aggregate(highest=Max("own_risk", default=0))["highest"]
    members.exclude(risk=highest).update(risk=highest)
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
