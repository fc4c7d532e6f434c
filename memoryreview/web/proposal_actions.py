"""What the buttons on a proposal's page do."""

from typing import Any

from django.contrib import messages

from memoryreview.models import Proposal
from memoryreview.review.decide_proposal import comment, decide_proposal, edit_proposal, restore_revision
from memoryreview.schemas.decisions import CommentIn, ProposalDecisionIn
from memoryreview.schemas.proposals import ProposalPatch
from memoryreview.vocabulary import Action, Status
from memoryreview.web import queue, replays, toasts
from memoryreview.web.forms import WordingForm
from memoryreview.web.pages import Request, link, whole_number


def act(request: Request, proposal: Proposal, form: WordingForm, action: str, argument: str) -> str | None:
    """Where to go next. None to show the page again, as it holds something typed that is not saved yet."""
    here = link(request.actor, "proposal", proposal.pk, **queue.carried(request))
    revision = whole_number(request.POST.get("revision"))
    if action in ("comment", "request"):
        said = CommentIn.read({"text": request.POST.get("comment"), "request_change": action == "request"})
        comment(proposal.pk, said, actor=request.actor)
        messages.success(request, "Your comment is added.")
        return None if form.touched or "do" in request.GET else here
    if action in ("replay", "stop"):
        replays.start_or_stop(request, proposal.pk)
        return None if form.touched or request.POST.get("comment") else here
    if action == "restore":
        toasts.announce_edit(
            request,
            restore_revision(proposal.pk, whole_number(argument), seen=revision, actor=request.actor),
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
    return here if action == Action.UNDO else queue.next_stop(request, proposal)


def decision_for(action: str, revision: int, form: WordingForm, **fields: Any) -> ProposalDecisionIn:
    """`action` is a button's value: an action, or the status that a downgrade goes to."""
    if action in (Status.TENTATIVE, Status.EPISODES):
        fields["to"] = action
    if action in (Action.APPROVE, Status.TENTATIVE):
        fields["edits"] = form.edits()
    action = Action.DOWNGRADE if "to" in fields else action
    return ProposalDecisionIn.read({"action": action, "revision": revision, **state_shown(form), **fields})


def state_shown(form: WordingForm) -> dict[str, Any]:
    """What the form's hidden fields say that the page had shown, beside the revision."""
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
    return {"memory": memory, "version": whole_number(version)}
