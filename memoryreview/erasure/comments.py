"""Which comments, reasons and findings go with what is erased."""

from collections.abc import Set

from memoryreview.erasure.erased_text import ErasedText
from memoryreview.erasure.lessons import unexplained
from memoryreview.erasure.mentions import Mentions
from memoryreview.erasure.plan import Plan
from memoryreview.evidence.checks.findings import Stored
from memoryreview.models import Comment, Decision, Memory, Project, Proposal, ShownFindings
from memoryreview.models.queries import in_batches

# These quote the family's other memories without naming them.
_QUOTE_UNNAMED = ("echo", "crowding")


def follow(plan: Plan, traces: ErasedText, mentioned: Mentions, project: Project) -> None:
    reasons = Decision.objects.filter(project=project, reason__isnull=False)
    comments = Comment.objects.filter(project=project, text__isnull=False)
    for proposal in plan.proposals.values():
        remarks: list[Comment | Decision] = [
            *comments.filter(proposal=proposal),
            *reasons.filter(proposal=proposal),
        ]
        _take_retelling(plan, traces, proposal, remarks)
    for memory in plan.memories.values():
        _take_retelling(plan, traces, memory, list(reasons.filter(versions__memory=memory)))
    _take_quoting(plan, traces, mentioned)
    _follow_findings(plan, project)


def _take_quoting(plan: Plan, traces: ErasedText, mentioned: Mentions) -> None:
    """A comment or a reason cites nothing, so on any memory or proposal a quotation shows its origin."""
    for (model, pk, owner), owner_id in mentioned.items():
        if model in (Comment, Decision) and pk not in plan.rows[model]:
            remark = model._default_manager.filter(pk=pk).get()
            about = (Memory if owner is Memory else Proposal).objects.get(pk=owner_id).current
            quoted = traces.quoted_in(getattr(remark, remark.private[0]), remark.seq)
            if unexplained(plan, quoted, about.sources.all(), [about]):
                plan.take([remark])


def _take_retelling(
    plan: Plan, traces: ErasedText, about: Memory | Proposal, remarks: list[Comment | Decision]
) -> None:
    if not remarks:
        return None
    if plan.takes(about) or plan.takes(about.current):
        return plan.take(remarks)
    sources = about.current.sources.all()
    return plan.take(
        each
        for each in remarks
        if unexplained(
            plan, traces.retold_in(getattr(each, each.private[0]), each.seq), sources, [about.current]
        )
    )


def _follow_findings(plan: Plan, project: Project) -> None:
    # A finding quotes the reason for which something like it was turned down.
    reasoned = in_batches(Decision.objects.all(), "pk", plan.rows[Decision])
    told = {
        pk
        for batch in reasoned
        for row in batch.values_list("proposal", "versions__memory")
        for pk in row
        if pk
    }
    ids = plan.memories.keys() | plan.proposals.keys() | told
    families = {memory.family_id for memory in plan.memories.values()}
    checked = Proposal.objects.filter(project=project, findings__isnull=False)
    for pk, family, findings in checked.values_list("pk", "family", "findings").iterator():
        if pk in ids or _may_quote(findings, ids, same_family=family in families):
            plan.findings.add(pk)
    kept = ShownFindings.objects.filter(project=project, findings__isnull=False)
    columns = ("pk", "decision__proposal", "decision__proposal__family", "findings")
    for pk, proposal, family, findings in kept.values_list(*columns).iterator():
        if proposal in ids or _may_quote(findings, ids, same_family=family in families):
            plan.rows[ShownFindings].add(pk)


def _may_quote(findings: list[Stored] | None, ids: Set[str], *, same_family: bool) -> bool:
    return any(
        finding["proposal"] in ids
        or (finding["memory"] or {}).get("memory") in ids
        or (same_family and finding["check"] in _QUOTE_UNNAMED)
        for finding in findings or ()
    )
