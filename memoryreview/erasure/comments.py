"""Finds the comments, decision reasons and findings that must be erased with the rest."""

from collections.abc import Set

from memoryreview.erasure.erased_text import ErasedText
from memoryreview.erasure.lessons import has_no_other_source
from memoryreview.erasure.mentions import Mentions
from memoryreview.erasure.plan import Plan
from memoryreview.evidence.checks.findings import Stored
from memoryreview.models import Comment, Decision, Memory, Project, Proposal, ShownFindings
from memoryreview.models.queries import in_batches

# These checks quote the family's other memories without naming them.
_CHECKS_QUOTING_OTHERS = ("echo", "crowding")


def add_to_plan(plan: Plan, erased_text: ErasedText, mentioned: Mentions, project: Project) -> None:
    reasons = Decision.objects.filter(project=project, reason__isnull=False)
    comments = Comment.objects.filter(project=project, text__isnull=False)
    for proposal in plan.proposals.values():
        remarks: list[Comment | Decision] = [
            *comments.filter(proposal=proposal),
            *reasons.filter(proposal=proposal),
        ]
        _add_paraphrasing(plan, erased_text, proposal, remarks)
    for memory in plan.memories.values():
        _add_paraphrasing(plan, erased_text, memory, list(reasons.filter(versions__memory=memory)))
    _add_quoting(plan, erased_text, mentioned)
    _add_findings(plan, project)


def _add_quoting(plan: Plan, erased_text: ErasedText, mentioned: Mentions) -> None:
    """Add comments and reasons anywhere that quote erased text. They cite no sources, so only text tells."""
    for (model, pk, owner), owner_id in mentioned.items():
        if model in (Comment, Decision) and pk not in plan.rows[model]:
            remark = model._default_manager.filter(pk=pk).get()
            about = (Memory if owner is Memory else Proposal).objects.get(pk=owner_id).current
            quoted = erased_text.quoted_in(getattr(remark, remark.private[0]), remark.seq)
            if has_no_other_source(plan, quoted, about.sources.all(), [about]):
                plan.add([remark])


def _add_paraphrasing(
    plan: Plan, erased_text: ErasedText, about: Memory | Proposal, remarks: list[Comment | Decision]
) -> None:
    """Add the remarks on an affected lesson: all if its text is erased, or else those that paraphrase."""
    if not remarks:
        return None
    if plan.erases(about) or plan.erases(about.current):
        return plan.add(remarks)
    sources = about.current.sources.all()
    return plan.add(
        each
        for each in remarks
        if has_no_other_source(
            plan,
            erased_text.paraphrased_in(getattr(each, each.private[0]), each.seq),
            sources,
            [about.current],
        )
    )


def _add_findings(plan: Plan, project: Project) -> None:
    # A finding can quote the reason why a similar proposal was rejected.
    decisions = in_batches(Decision.objects.all(), "pk", plan.rows[Decision])
    with_erased_reason = {
        pk
        for batch in decisions
        for row in batch.values_list("proposal", "versions__memory")
        for pk in row
        if pk
    }
    ids = plan.memories.keys() | plan.proposals.keys() | with_erased_reason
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
        or (same_family and finding["check"] in _CHECKS_QUOTING_OTHERS)
        for finding in findings or ()
    )
