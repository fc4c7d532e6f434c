"""A proposal beside the served memory that it contradicts, with three ways out."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.memories.queries import get_memory
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, TooLarge
from memoryreview.models import Memory, Proposal
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.staleness import require_version
from memoryreview.review.triage import open_proposal
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.vocabulary import Action
from memoryreview.web import queue, toasts
from memoryreview.web.asking import ask
from memoryreview.web.comparing import compare
from memoryreview.web.evidence import exhibits
from memoryreview.web.findings import marked_words
from memoryreview.web.forms import WordingForm
from memoryreview.web.pages import Request, reviewed_page, whole_number
from memoryreview.web.proposal_actions import state_shown


@reviewed_page
def conflict_page(request: Request, proposal_id: str, memory_id: str) -> HttpResponse:
    proposal, memory = (
        open_proposal(proposal_id, actor=request.actor),
        get_memory(memory_id, actor=request.actor),
    )
    new = WordingForm(proposal, request.POST, seen=whole_number(request.POST.get("revision")))
    old = WordingForm(memory, request.POST, seen=whole_number(request.POST.get("version")), prefix="old")
    refusal = None
    if request.method == "POST":
        try:
            decision = decide_proposal(proposal.pk, _way_out(request, memory, new, old), actor=request.actor)
        except (Conflict, Forbidden, Invalid, TooLarge) as error:
            refusal = error
        else:
            toasts.announce(request, [decision], proposal.current.text)
            return redirect(queue.next_stop(request, proposal))
    context = _sides(proposal, memory) | {"form": new, "old_form": old, "refusal": refusal}
    context |= {"questions": ask(new, new.content, proposal.subject), "carried": queue.carried(request)}
    return render(request, "proposal/conflict.html", context, status=refusal.status if refusal else 200)


def _sides(proposal: Proposal, memory: Memory) -> dict[str, Any]:
    about_it = [f for f in proposal.findings or () if f["memory"] and f["memory"]["memory"] == memory.pk]
    return {
        "proposal": proposal,
        "memory": memory,
        "findings": about_it,
        "conflicts": conflicting_memories(proposal.findings),
        "old": compare(None, memory.current.content),
        "new": compare(None, proposal.current.content, marked_words(about_it)),
        "old_exhibits": exhibits(list(memory.current.sources.all()), opened=1),
        "new_exhibits": exhibits(list(proposal.current.sources.all()), opened=1),
    }


def _way_out(request: Request, memory: Memory, new: WordingForm, old: WordingForm) -> ProposalDecisionIn:
    way = request.POST.get("way")
    require_version(memory, whole_number(request.POST.get("version")))
    seen = {"memory": memory.pk, "version": whole_number(request.POST.get("version"))}
    body: dict[str, Any] = {
        "revision": whole_number(request.POST.get("revision")),
        "reason": request.POST.get("reason"),
    }
    if way == "old":
        reason = body["reason"] or "It conflicts with a memory that was kept."
        return ProposalDecisionIn.read(body | {"action": Action.REJECT, "reason": reason})
    body |= {"action": Action.APPROVE, "edits": new.edits(), **state_shown(new)}
    if way == "replace":
        return ProposalDecisionIn.read(body | {"replaces": seen})
    conditions = {name: value for name, value in old.edits().items() if name in ("applies_when", "not_when")}
    if not conditions and not {"applies_when", "not_when"} & new.edits().keys():
        raise Invalid("To keep both, change a condition of either, so that an agent can tell them apart.")
    return ProposalDecisionIn.read(body | {"narrows": seen | conditions if conditions else None})
