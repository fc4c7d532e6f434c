"""Deciding on many proposals or memories at once. Each is shown in full first, and decided on its own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import REVIEWERS
from memoryreview.core.audit.queries import checkpoint
from memoryreview.core.memories.changes import Change
from memoryreview.core.memories.queries import get_memory
from memoryreview.core.proposals.queries import visible_proposals, with_related
from memoryreview.core.proposals.revisions import RevisionDraft, effects
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, Invalid, Refusal
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Decision, Memory, Proposal
from memoryreview.review import gate
from memoryreview.review.decide_memory import decide_memory, memory_changes
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.staleness import require_fresh, require_pending
from memoryreview.review.triage import check_and_store, open_proposal
from memoryreview.vocabulary import Op, Status
from memoryreview.web.forms.editors import WordingForm
from memoryreview.web.labels import CONFIDENCES, MASKED, REJECTIONS, WORDS
from memoryreview.web.pages import Request, back_url, link, page, parse_int, queue_filters
from memoryreview.web.presenters.comparison import Comparison, compare
from memoryreview.web.presenters.decisions import MissingFields, ask_for_missing_fields, preview_of
from memoryreview.web.presenters.findings import flagged_spans, listed_findings, sources_with_credentials
from memoryreview.web.views import proposal_actions, queue, toasts
from memoryreview.web.views.memories import decision_for

MOST_AT_ONCE = 250
_VERBS = {"tentative": "Downgrade to tentative", "episodes": "Keep only the episodes of"}
_PROPOSAL_ACTIONS = ("approve", "tentative", "episodes", "reject", "undo")
_MEMORY_ACTIONS = ("tentative", "episodes", "revert", "retire", "reaffirm")


@dataclass
class Item:
    row: Proposal | Memory
    comparison: Comparison
    form: WordingForm
    notes: list[str] = field(default_factory=list)
    questions: MissingFields | None = None
    refusal: Refusal | None = None

    @property
    def conflicts(self) -> list[str]:
        return conflicting_memories(self.row.findings) if isinstance(self.row, Proposal) else []


@dataclass(frozen=True)
class Kind:
    """How the page treats proposals, or memories."""

    name: str
    # Rebuilds an item from the current state of the database.
    reload: Callable[[Item], Item]
    decide: Callable[[Item, int], Decision]
    list_address: str


@page(read=REVIEWERS, write=REVIEWERS)
def proposals(request: Request) -> HttpResponse:
    action = _action(request, _PROPOSAL_ACTIONS)
    if "everything" in request.GET and not request.POST:
        chosen = queue.listed_proposals(request)
    else:
        chosen = visible_proposals(actor=request.actor).filter(pk__in=_ids(request)).order_by("group", "seq")
    rows = with_related(chosen)[:MOST_AT_ONCE]
    checked = (open_proposal(row.pk, actor=request.actor) if row.unchecked else row for row in rows)
    items = [_proposal_item(request, row, action) for row in checked]

    def reload(item: Item) -> Item:
        return _proposal_item(request, check_and_store(item.row.pk, request.actor.project), action)

    def decide(item: Item, seen: int) -> Decision:
        data = proposal_actions.decision_for(action, seen, item.form, reason=request.POST.get("reason"))
        return decide_proposal(item.row.pk, data, actor=request.actor, in_bulk=True)

    address = link(request.actor, "queue", **queue_filters(request))
    return _confirm(request, action, items, Kind("proposal", reload, decide, address))


@page(read=REVIEWERS, write=REVIEWERS)
def memories(request: Request) -> HttpResponse:
    action = _action(request, _MEMORY_ACTIONS)
    chosen = request.actor.scope(Memory.objects.filter(pk__in=_ids(request))).select_related(
        "family", "current"
    )
    items = [_memory_item(request, row, action) for row in chosen.order_by("seq")[:MOST_AT_ONCE]]

    def reload(item: Item) -> Item:
        return _memory_item(request, get_memory(item.row.pk, actor=request.actor), action)

    def decide(item: Item, seen: int) -> Decision:
        data = decision_for(action, seen, item.form, reason=request.POST.get("reason"))
        return decide_memory(item.row.pk, data, actor=request.actor, in_bulk=True)

    return _confirm(request, action, items, Kind("memory", reload, decide, link(request.actor, "memories")))


@page(read=REVIEWERS)
def progress(request: Request) -> HttpResponse:
    """Show how many items this person has decided so far. The page polls this while its form is posted."""
    since = parse_int(request.GET.get("since"))
    done = Decision.objects.filter(
        project=request.actor.project, seq__gt=since, actor=request.actor.name, in_bulk=True
    )
    context = {
        "since": since,
        "total": parse_int(request.GET.get("total")),
        "done": done.count(),
        "polled": True,
    }
    return render(request, "bulk.html#progress", context)


def _action(request: Request, allowed: tuple[str, ...]) -> str:
    action = request.GET.get("action", "")
    if action not in allowed:
        raise Invalid(f"Choose one of: {', '.join(allowed)}.")
    return action


def _ids(request: Request) -> list[str]:
    return [clean(pk) for pk in (request.POST or request.GET).getlist("id")]


def _form(request: Request, row: Proposal | Memory) -> WordingForm:
    return WordingForm(row, request.POST, seen=_seen(request, row), prefix=row.pk)


def _seen(request: Request, row: Proposal | Memory) -> int:
    return parse_int(request.POST.get(f"{row.pk}-seen"))


def _proposal_item(request: Request, row: Proposal, action: str) -> Item:
    content, targets = row.current.content, row.current.target_versions
    before = targets[0].content if row.op == Op.UPDATE else None
    item = Item(row, compare(before, content, flagged_spans(row.findings)), _form(request, row))
    if action in ("approve", "tentative") and row.pending and row.op != Op.RETIRE:
        item.questions = ask_for_missing_fields(item.form, content, row.subject)
        if "confidence" in item.questions.missing and (level := request.POST.get("confidence")):
            item.form.suggest("confidence", level)
    if row.op in (Op.MERGE, Op.RETIRE) and action in ("approve", "tentative"):
        item.notes.append("Retires: " + " ".join(f"“{version.text}”" for version in targets))
    try:
        _dry_run(request, row, action, item)
    except Refusal as refusal:
        item.refusal = refusal
    return item


def _dry_run(request: Request, row: Proposal, action: str, item: Item) -> None:
    """Raise any error that the decision would, and add the warnings from the proposal's own page."""
    if action == "undo":
        if row.decision is None or request.GET.get("state", row.state) != row.state:
            raise Conflict(
                f"It is {WORDS.get(row.state, row.state)} now, which is not what your list showed."
            )
        return
    require_pending(row)
    if action == "reject":
        return
    draft = RevisionDraft.of(row.current)
    changes = effects(row.op, draft, Status.ACTIVE if action == "approve" else action)
    item.notes += _warnings(changes, row)
    if action != "episodes":
        require_fresh(draft)
        gate.raise_if_blocked(gate.proposal_obstacles(row, actor=request.actor), override=False)


def _warnings(changes: list[Change], row: Proposal | Memory) -> list[str]:
    serves_episodes = changes[0].status == Status.EPISODES
    masked = serves_episodes and sources_with_credentials(changes[0].content)
    warnings = [preview_of(changes, row.family, row.subject).warning, MASKED if masked else None]
    return list(filter(None, warnings))


def _memory_item(request: Request, row: Memory, action: str) -> Item:
    content = row.current.content
    item = Item(row, compare(None, content), _form(request, row))
    try:
        data = decision_for(action, row.current.number, item.form)
        change, *others = memory_changes(row, data, actor=request.actor)
    except Refusal as refusal:
        item.refusal = refusal
    else:
        item.comparison = compare(content, change.content)
        item.notes = [f"It will be {change.status}."] if action == "revert" else []
        item.notes += [f"The {len(others)} memories merged into it come back."] if others else []
        item.notes += _warnings([change], row)
    return item


def _confirm(request: Request, action: str, items: list[Item], kind: Kind) -> HttpResponse:
    back = back_url(request, kind.list_address)
    if request.method == "POST":
        items = _decide_each(request, items, kind)
        if not items:
            return redirect(back)
    context: dict[str, Any] = {
        "action": action,
        "verb": _VERBS.get(action, action.capitalize()),
        "kind": kind.name,
        "items": items,
        "findings": listed_findings(item.row for item in items if isinstance(item.row, Proposal)),
        "back": back,
        "since": checkpoint(request.actor.project)["seq"],
        "total": len(items),
        "ticked": [item.row.pk for item in items if _starts_ticked(request, item)],
        "left_out": sum(item.refusal is not None for item in items),
        "most": MOST_AT_ONCE,
        "needs_confidence": sum(bool(i.questions and "confidence" in i.questions.missing) for i in items),
        "confidences": CONFIDENCES,
        "rejections": REJECTIONS,
    }
    failed = request.method == "POST" and items[0].refusal
    return render(request, "bulk.html", context, status=failed.status if failed else 200)


def _starts_ticked(request: Request, item: Item) -> bool:
    """Untick a refused item, unless it came back only because something typed was invalid."""
    return item.refusal is None or (request.method == "POST" and item.refusal.status == Invalid.status)


def _decide_each(request: Request, items: list[Item], kind: Kind) -> list[Item]:
    """Decide on each item, and return the refused ones, reloaded. One refusal does not stop the rest."""
    decisions, refused = [], []
    for item in items:
        try:
            decisions.append(kind.decide(item, _seen(request, item.row)))
        except Refusal as refusal:
            refused.append((item, refusal))
    if decisions:
        toasts.announce(request, decisions)
    return [replace(kind.reload(item), refusal=refusal) for item, refusal in refused]
