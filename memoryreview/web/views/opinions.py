"""The second opinion's part of a proposal's page, which refreshes itself while it waits."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core import spending
from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.evidence.opinion.scheduling import request_opinion, why_not
from memoryreview.evidence.opinion.serializers import serialize_opinion
from memoryreview.models import Proposal
from memoryreview.web.pages import Request, link, page, parse_int


def opinion_context(proposal: Proposal, actor: Actor) -> dict[str, Any]:
    opinion = serialize_opinion(proposal)
    available, waiting = why_not(proposal) is None, bool(opinion and opinion["state"] == "waiting")
    return {
        "opinion": None if waiting and not available else opinion,
        "opinion_available": available,
        "opinion_capped": waiting and spending.capped(proposal.family),
        "may_ask_opinion": available and not waiting and actor.can_review,
    }


@page(write=REVIEWERS)
def second_opinion(request: Request, proposal_id: str) -> HttpResponse:
    proposal = get_proposal(proposal_id, actor=request.actor)
    # An opinion on a newer revision must not appear beside the text of this one.
    moved = proposal.current.number != parse_int(request.GET.get("revision"))
    if request.method != "POST":
        context = {} if moved else opinion_context(proposal, request.actor)
    elif reason := "This proposal has been edited." if moved else why_not(proposal):
        context = {"opinion_refused": reason}
    else:
        request_opinion(proposal_id, actor=request.actor)
        context = opinion_context(get_proposal(proposal_id, actor=request.actor), request.actor)
    if request.method == "POST" and "HX-Request" not in request.headers:
        return redirect(link(request.actor, "proposal", proposal_id))
    return render(request, "proposal/opinion.html", {"proposal": proposal, **context})
