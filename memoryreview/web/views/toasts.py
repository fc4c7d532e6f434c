"""The toast that confirms a decision, and the view behind its Undo button."""

from collections.abc import Sequence

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from memoryreview.core.access import REVIEWERS
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.budget import clip
from memoryreview.models import Decision, Memory, Proposal
from memoryreview.review.decide_proposal import restore_revision
from memoryreview.review.undo import undo
from memoryreview.vocabulary import Action
from memoryreview.web.labels import PAST_TENSE, WORDS
from memoryreview.web.pages import Request, back_url, link, page, parse_int, queue_filters


def announce(request: Request, decisions: Sequence[Decision], about: str | None = None) -> None:
    first = decisions[0]
    what = PAST_TENSE[first.action]
    if first.action == Action.DOWNGRADE and first.to:
        what += f" to {WORDS.get(first.to, first.to)}"
    text = f"{what}: “{clip(about, 18)}”" if about else f"{what}: {len(decisions)}."
    undoable = "" if first.action == Action.UNDO else " ".join(str(decision.pk) for decision in decisions)
    messages.success(request, text, extra_tags=undoable)


def announce_edit(request: Request, proposal: Proposal, before: int) -> None:
    number = proposal.current.number
    if number == before:
        messages.info(request, "Nothing was changed.")
    else:
        messages.success(
            request,
            f"Saved as revision {number}. It still waits for a decision.",
            extra_tags=f"{proposal.pk}:{number}",
        )


def _undo_edit(request: Request, proposal_id: str, number: int) -> HttpResponse:
    try:
        restore_revision(proposal_id, number - 1, seen=number, actor=request.actor)
        messages.success(request, "Undone.")
    except Conflict as conflict:
        messages.error(request, conflict.message)
    return redirect(
        link(
            request.actor,
            "proposal",
            get_proposal(proposal_id, actor=request.actor).pk,
            **queue_filters(request),
        )
    )


@page(read=None, write=REVIEWERS)
def undo_decisions(request: Request) -> HttpResponse:
    """Undo what `decisions` names: a list of decision ids, or "proposal id:revision" for an edit."""
    proposal_id, _, revision = request.POST.get("decisions", "").partition(":")
    if revision:
        return _undo_edit(request, proposal_id, parse_int(revision))
    ids = request.POST.get("decisions", "").split()
    undone, refusals = [], set()
    for pk in reversed(ids):
        try:
            undone.append(undo(pk, actor=request.actor, in_bulk=len(ids) > 1))
        except Conflict as conflict:
            refusals.add(conflict.message)
    if refusals:
        messages.error(request, f"Could not undo {len(ids) - len(undone)}. {' '.join(sorted(refusals))}")
    if undone:
        messages.success(request, "Undone." if len(ids) == 1 else f"Undone: {len(undone)}.")
    return redirect(_url_after_undo(request, undone))


def _url_after_undo(request: Request, undone: list[Decision]) -> str:
    if not undone:
        return back_url(request, link(request.actor, "queue"))
    proposal = undone[0].proposal_id
    if len(undone) > 1:
        return back_url(request, link(request.actor, "queue" if proposal else "memories"))
    if proposal:
        return link(request.actor, "proposal", proposal, **queue_filters(request))
    *others, memory = Memory.objects.filter(versions__decision=undone[0]).order_by("seq")
    if others:
        return link(request.actor, "family-history", memory.family.name)
    return link(request.actor, "memory", memory.pk)
