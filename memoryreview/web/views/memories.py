"""The memory list and its export, and one memory with its versions and actions."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, Q
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.families import visible_families
from memoryreview.core.memories.changes import Change
from memoryreview.core.memories.queries import find_memories, get_memory, history
from memoryreview.core.trials import visible_trials
from memoryreview.ingest.export import Export
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, Refusal, TooLarge
from memoryreview.models import Episode, Memory, Proposal, Version
from memoryreview.review import gate
from memoryreview.review.decide_memory import decide_memory, memory_changes
from memoryreview.review.decide_proposal import edit_proposal
from memoryreview.review.propose import propose
from memoryreview.review.staleness import require_version
from memoryreview.schemas.decisions import MemoryDecisionIn
from memoryreview.schemas.filters import MemoryFilter
from memoryreview.schemas.proposals import ProposalIn, ProposalPatch
from memoryreview.vocabulary import Action, Op, Outcome, State, Status
from memoryreview.web.forms.editors import WordingForm
from memoryreview.web.labels import PAST_TENSE
from memoryreview.web.pages import (
    Request,
    link,
    page,
    paginate,
    parse_int,
    read_filter,
    rows_needed,
)
from memoryreview.web.presenters.actions import can_revert_to, memory_actions
from memoryreview.web.presenters.comparison import compare
from memoryreview.web.presenters.decisions import Preview, preview_of
from memoryreview.web.presenters.effects import latest_trials
from memoryreview.web.presenters.evidence import source_cards
from memoryreview.web.presenters.findings import sources_with_credentials
from memoryreview.web.views import toasts


@page()
def memory_list(request: Request) -> HttpResponse:
    wanted = read_filter(request, MemoryFilter)
    versions = find_memories(wanted, actor=request.actor)
    if wanted.status is None:
        versions = versions.exclude(status=Status.RETIRED)
    order = ("memory__family__name", "-seq", "pk")
    # Ids are sorted first, as sorting every memory's whole row takes several times as long.
    first = versions.order_by(*order).values("pk")[: rows_needed(request)]
    shown = paginate(
        request, Version.objects.filter(pk__in=first).select_related("memory__family").order_by(*order)
    )
    use = usage(shown.rows)
    context = {
        "window": shown,
        "rows": [(version, use.get(version.pk)) for version in shown.rows],
        "families": visible_families(actor=request.actor).order_by("name").only("name"),
        "statuses": list(Status),
        "past": wanted.as_of is not None,
        "can_select": request.actor.can_review and wanted.as_of is None,
    }
    return render(request, "memory/list.html", context)


@page()
def export_memories(request: Request) -> StreamingHttpResponse:
    family = read_filter(request, MemoryFilter).family
    lines = Export(request.actor, [family] if family else []).native("memory")
    headers = {"Content-Disposition": 'attachment; filename="memory.jsonl"'}
    return StreamingHttpResponse(lines, content_type="application/jsonl; charset=utf-8", headers=headers)


def usage(versions: list[Version]) -> dict[str, Any]:
    """Count the episodes that each version was served to, by outcome, from their receipts."""
    served = Episode.objects.filter(served__versions__in=versions).values("served__versions")
    counts = served.annotate(
        episodes=Count("*"),
        successes=Count("served", filter=Q(latest_outcome=Outcome.SUCCESS)),
        failures=Count("served", filter=Q(latest_outcome=Outcome.FAILURE)),
    )
    return {row["served__versions"]: row for row in counts}


_PANELS = ("edit", "downgrade", "revert", "retire")
_VERSIONS_LISTED = 20


@page(write=REVIEWERS)
def memory_page(request: Request, memory_id: str) -> HttpResponse:
    memory = get_memory(memory_id, actor=request.actor)
    form = _form(request, memory)
    try:
        if "action" not in request.POST:
            require_version(memory, parse_int(request.GET.get("seen"), memory.current.number))
            return _show(request, memory)
        if request.POST["action"] == "propose":
            return _propose_edit(request, memory, form)
        data = _posted_decision(request, request.POST["action"], parse_int(request.POST.get("version")), form)
        decision = decide_memory(memory.pk, data, actor=request.actor)
    except (Conflict, Forbidden, Invalid, TooLarge) as refusal:
        return _show(request, get_memory(memory_id, actor=request.actor), refusal)
    toasts.announce(request, [decision], form["text"].value())
    return redirect(link(request.actor, "memory", memory.pk))


def _form(request: Request, memory: Memory) -> WordingForm:
    return WordingForm(memory, request.POST, seen=parse_int(request.POST.get("version")))


def _propose_edit(request: Request, memory: Memory, form: WordingForm) -> HttpResponse:
    """Send the edit through the queue, where it gets a replay and can have a second reviewer."""
    require_version(memory, parse_int(request.POST.get("version")))
    edits = form.edits()
    body = {
        "op": Op.UPDATE,
        "family": memory.family.name,
        "targets": [{"memory": memory.pk, "version": parse_int(request.POST.get("version"))}],
        "rationale": request.POST.get("reason"),
        "sources": [
            {"episode": source.episode_id, "stance": source.stance, "quote": source.quote}
            for source in memory.current.content.sources
        ],
    }
    proposal = propose(ProposalIn.read(body | edits), actor=request.actor).proposal
    if "sources" in edits:
        # An update's sources add to the target's, so dropping one takes an edit.
        patch = ProposalPatch.read({"revision": proposal.current.number, "sources": edits["sources"]})
        edit_proposal(proposal.pk, patch, actor=request.actor)
    return redirect(link(request.actor, "proposal", proposal.pk))


def decision_for(action: str, version: int, form: WordingForm, **fields: Any) -> MemoryDecisionIn:
    """Build the decision for a button, whose value is an action or the status to downgrade to."""
    if action in (Status.TENTATIVE, Status.EPISODES):
        action, fields["to"] = Action.DOWNGRADE, action
    if action == Action.EDIT:
        fields["edits"] = form.edits()
    return MemoryDecisionIn.read({"action": action, "version": version, **fields})


def _posted_decision(request: Request, action: str, version: int, form: WordingForm) -> MemoryDecisionIn:
    fields: dict[str, Any] = {"reason": request.POST.get("reason"), "override": "override" in request.POST}
    if action == Action.EDIT and "promote" in request.POST:
        fields["to"] = Status.ACTIVE
    if action == Action.REVERT:
        fields["to_version"] = parse_int(request.GET.get("to")) or None
    if action == Status.EPISODES:
        fields["share"] = request.POST.getlist("share")
    return decision_for(action, version, form, **fields)


def _show(request: Request, memory: Memory, refusal: Refusal | None = None) -> HttpResponse:
    newest_first = memory.versions.select_related("decision").order_by("-number")
    window = paginate(request, newest_first, size=_VERSIONS_LISTED)
    versions = window.rows
    shown = _numbered(memory, request.GET.get("version")) or memory.current
    base = _numbered(memory, request.GET.get("from"))
    form = _form(request, memory)
    form.add_refusal(refusal)
    panel = request.GET.get("do") if request.actor.can_review and request.GET.get("do") in _PANELS else None
    if refusal and request.method != "POST":
        # Do not open a panel on a version that the reviewer has not seen.
        panel = None
    use = usage(versions)
    pending = Proposal.objects.filter(current__targets__version__memory=memory, state=State.PENDING)
    context = {
        "memory": memory,
        "shown": shown,
        "base": base,
        "can": memory_actions(memory, shown, request.actor),
        "revert_targets": [each for each in versions if can_revert_to(each, memory, request.actor)],
        "comparison": compare(base.content if base else None, shown.content),
        "window": window,
        "timeline": [
            (version, PAST_TENSE[version.decision.action], use.get(version.pk)) for version in versions
        ],
        "source_cards": source_cards(list(shown.sources.all()), opened=1),
        "pending": pending.select_related("current").order_by("seq"),
        "live_trial": latest_trials([memory], visible_trials(actor=request.actor)).get(memory.pk),
        "rechecks": memory.rechecks.filter(open=True).select_related("because"),
        "with_credentials": sources_with_credentials(memory.current.content) if panel == "downgrade" else [],
        "form": form,
        "panel": panel,
        "here": link(request.actor, "memory", memory.pk, do=panel, to=panel and request.GET.get("to")),
        "refusal": refusal,
        "may_override": request.actor.is_admin
        and (isinstance(refusal, gate.Blocked) or "override" in request.POST),
        "previews": _previews(request, memory, form, panel),
    }
    if panel == "revert":
        context["reverting"] = _reverting(request, memory, form)
    return render(request, "memory/page.html", context, status=refusal.status if refusal else 200)


def _numbered(memory: Memory, asked: str | None) -> Version | None:
    number = parse_int(asked)
    return history(memory).filter(number=number).first() if number else None


def _planned(request: Request, memory: Memory, form: WordingForm, action: str) -> list[Change]:
    data = _posted_decision(request, action, memory.current.number, form)
    return memory_changes(memory, data, actor=request.actor)


def _reverting(request: Request, memory: Memory, form: WordingForm) -> dict[str, Any]:
    try:
        change, *others = _planned(request, memory, form, Action.REVERT)
    except Refusal as refusal:
        return {"refusal": refusal}
    return {"change": change, "others": others, "comparison": compare(memory.current.content, change.content)}


def _previews(request: Request, memory: Memory, form: WordingForm, panel: str | None) -> dict[str, Preview]:
    current = memory.current
    as_it_is = [Change(memory, current.status, current.content)]
    steps_down: list[str] = (
        [Status.EPISODES] if current.status != Status.ACTIVE else [Status.TENTATIVE, Status.EPISODES]
    )
    actions: Sequence[str] = steps_down if panel == "downgrade" else [panel or ""]
    previews: dict[str, Preview] = {}
    for action in actions:
        try:
            changes = _planned(request, memory, form, action) if action else as_it_is
        except Refusal as refusal:
            if refusal.field != "edits":
                previews[action] = Preview("", refusal.message)
                continue
            changes = as_it_is
        previews[action] = preview_of(changes, memory.family, memory.subject)
    return previews


@page(read=None, write=REVIEWERS)
def live_preview(request: Request, memory_id: str) -> HttpResponse:
    memory = get_memory(memory_id, actor=request.actor)
    form = _form(request, memory)
    panel = request.GET.get("do") if request.GET.get("do") in _PANELS else None
    return render(request, "parts/previews.html", {"previews": _previews(request, memory, form, panel)})
