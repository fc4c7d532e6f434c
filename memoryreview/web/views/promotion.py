"""The page that promotes a memory to another project."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.accounts.projects import actor_for, projects_of
from memoryreview.core.memories.queries import get_memory
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.review.promotion import pack, receive
from memoryreview.schemas.promotions import PackIn
from memoryreview.web.pages import Request, link, page, parse_int


@page(read=REVIEWERS, write=REVIEWERS)
def promote_page(request: Request, memory_id: str) -> HttpResponse:
    memory, targets = get_memory(memory_id, actor=request.actor), _other_projects(request)
    problem, status = None, 200
    if request.method == "POST":
        try:
            return _promote(request, memory.pk, targets)
        except (Conflict, Invalid) as refusal:
            problem, status = refusal.message, refusal.status
    identity = pack.identity_of(memory)
    sources = pack.copyable_sources(memory.current, request.actor)
    context = {
        "memory": memory,
        "shown": memory.current,
        "problem": problem,
        "obstacle": pack.why_not(memory.current),
        "record": pack.track_record(memory.current),
        "targets": [(name, receive.copy_of(identity, actor)) for name, actor in targets.items()],
        "sources": [(each, request.POST.get(f"copy-{each.episode_id}", "")) for each in sources],
    }
    return render(request, "memory/promote.html", context, status=status)


def _other_projects(request: Request) -> dict[str, Actor]:
    others = projects_of(request.user).exclude(pk=request.actor.project.pk)
    actors = (actor_for(request.user, project.name) for project in others)
    return {actor.project.name: actor for actor in actors if actor.can_review}


def _promote(request: Request, memory_id: str, targets: dict[str, Actor]) -> HttpResponse:
    if (target := targets.get(request.POST.get("to", ""))) is None:
        raise Invalid("Choose a project in which you are a reviewer.")
    copies = {
        name.removeprefix("copy-"): extent
        for name, extent in request.POST.dict().items()
        if name.startswith("copy-") and extent
    }
    data = PackIn.read({"version": parse_int(request.POST.get("seen")), "copies": copies})
    proposal = receive.receive(pack.pack(memory_id, data, actor=request.actor), actor=target).proposal
    messages.success(request, f"Proposed in {target.project.name}.")
    return redirect(link(target, "proposal", proposal.pk))
