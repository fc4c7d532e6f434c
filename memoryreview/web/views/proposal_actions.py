"""What the buttons on a proposal's page do, and the page that resolves a conflict with a memory."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.memories.queries import get_memory
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, TooLarge
from memoryreview.models import Memory, Proposal
from memoryreview.review.decide_proposal import comment, decide_proposal, edit_proposal, restore_revision
from memoryreview.review.staleness import require_version
from memoryreview.review.triage import open_proposal
from memoryreview.schemas.decisions import CommentIn, ProposalDecisionIn
from memoryreview.schemas.proposals import ProposalPatch
from memoryreview.vocabulary import Action, Status
from memoryreview.web.forms.editors import WordingForm
from memoryreview.web.pages import Request, link, page, parse_int, queue_filters
from memoryreview.web.presenters.actions import can_decide
from memoryreview.web.presenters.comparison import compare
from memoryreview.web.presenters.decisions import ask_for_missing_fields
from memoryreview.web.presenters.evidence import source_cards
from memoryreview.web.presenters.findings import flagged_spans
from memoryreview.web.views import queue, toasts
from memoryreview.web.views.replays import start_or_stop


def act(request: Request, proposal: Proposal, form: WordingForm, action: str, argument: str) -> str | None:
    """Run a button's action and return the next URL, or None if the page still holds unsaved input."""
    here = link(request.actor, "proposal", proposal.pk, **queue_filters(request))
    revision = parse_int(request.POST.get("revision"))
    if action in ("comment", "request"):
        said = CommentIn.read({"text": request.POST.get("comment"), "request_change": action == "request"})
        comment(proposal.pk, said, actor=request.actor)
        messages.success(request, "Your comment is added.")
        return None if form.touched or "do" in request.GET else here
    if action in ("replay", "stop"):
        start_or_stop(request, proposal.pk)
        return None if form.touched or request.POST.get("comment") else here
    if action == "restore":
        toasts.announce_edit(
            request,
            restore_revision(proposal.pk, parse_int(argument), seen=revision, actor=request.actor),
            revision,
        )
        return here
    if action in ("save", "rebase"):
        edits = (
            form.edits()
            if action == "save"
            else {"targets": list(map(_target, request.POST.getlist("target")))}
        )
        saved = edit_proposal(
            proposal.pk, ProposalPatch.read(edits | {"revision": revision}), actor=request.actor
        )
        toasts.announce_edit(request, saved, revision)
        return here
    data = decision_for(action, revision, form, **_options(request, action, argument))
    toasts.announce(request, [decide_proposal(proposal.pk, data, actor=request.actor)], form["text"].value())
    return here if action == Action.UNDO else queue.url_after_decision(request, proposal)


def decision_for(action: str, revision: int, form: WordingForm, **fields: Any) -> ProposalDecisionIn:
    """Build the decision for a button, whose value is an action or the status to downgrade to."""
    if action in (Status.TENTATIVE, Status.EPISODES):
        fields["to"] = action
    if action in (Action.APPROVE, Status.TENTATIVE):
        fields["edits"] = form.edits()
    action = Action.DOWNGRADE if "to" in fields else action
    return ProposalDecisionIn.read({"action": action, "revision": revision, **state_shown(form), **fields})


def state_shown(form: WordingForm) -> dict[str, Any]:
    """Return the decision and conflicts that the page had shown, from the form's hidden fields."""
    conflicts = form.posted.get(form.add_prefix("conflicts"))
    return {
        "decision": form.posted.get(form.add_prefix("decision")) or None,
        "conflicts": None if conflicts is None else conflicts.split(),
    }


def _options(request: Request, action: str, argument: str) -> dict[str, Any]:
    return {
        "reason": request.POST.get("reason"),
        "override": "override" in request.POST,
        "share": request.POST.getlist("share") if action == Status.EPISODES else [],
        "into": _target(argument) if action == Action.ABSORB else None,
    }


def _target(text: str) -> dict[str, Any]:
    memory, _, version = text.rpartition(":")
    return {"memory": memory, "version": parse_int(version)}


@page(write=REVIEWERS)
def conflict_page(request: Request, proposal_id: str, memory_id: str) -> HttpResponse:
    proposal, memory = (
        open_proposal(proposal_id, actor=request.actor),
        get_memory(memory_id, actor=request.actor),
    )
    new = WordingForm(proposal, request.POST, seen=parse_int(request.POST.get("revision")))
    old = WordingForm(memory, request.POST, seen=parse_int(request.POST.get("version")), prefix="old")
    refusal = None
    if request.method == "POST":
        try:
            decision = decide_proposal(
                proposal.pk, _resolution(request, memory, new, old), actor=request.actor
            )
        except (Conflict, Forbidden, Invalid, TooLarge) as error:
            refusal = error
        else:
            toasts.announce(request, [decision], proposal.current.text)
            return redirect(queue.url_after_decision(request, proposal))
    context = _sides(proposal, memory) | {"form": new, "old_form": old, "refusal": refusal}
    context["can_decide"] = can_decide(proposal, request.actor)
    context |= {
        "questions": ask_for_missing_fields(new, new.content, proposal.subject),
        "queue_filters": queue_filters(request),
    }
    return render(request, "proposal/conflict.html", context, status=refusal.status if refusal else 200)


def _sides(proposal: Proposal, memory: Memory) -> dict[str, Any]:
    about_it = [f for f in proposal.findings or () if f["memory"] and f["memory"]["memory"] == memory.pk]
    return {
        "proposal": proposal,
        "memory": memory,
        "findings": about_it,
        "conflicts": conflicting_memories(proposal.findings),
        "old": compare(None, memory.current.content),
        "new": compare(None, proposal.current.content, flagged_spans(about_it)),
        "old_cards": source_cards(list(memory.current.sources.all()), opened=1),
        "new_cards": source_cards(list(proposal.current.sources.all()), opened=1),
    }


def _resolution(request: Request, memory: Memory, new: WordingForm, old: WordingForm) -> ProposalDecisionIn:
    way = request.POST.get("way")
    require_version(memory, parse_int(request.POST.get("version")))
    seen = {"memory": memory.pk, "version": parse_int(request.POST.get("version"))}
    body: dict[str, Any] = {
        "revision": parse_int(request.POST.get("revision")),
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
