"""One proposal beside its evidence. What its buttons do is in `proposal_actions`."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from memoryreview.core.access import REVIEWERS
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft, draft_with, effects
from memoryreview.evidence.checks.findings import conflicting_memories
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, NotFound, Refusal, TooLarge
from memoryreview.models import Presence, Proposal
from memoryreview.recall.similar_memories import similar
from memoryreview.review import gate
from memoryreview.review.staleness import require_pending, require_revision
from memoryreview.review.triage import check_and_store, open_proposal
from memoryreview.schemas.proposals import ProposalEdits
from memoryreview.vocabulary import Op, Progress, State, Status
from memoryreview.web.forms.editors import WordingForm
from memoryreview.web.labels import REJECTIONS
from memoryreview.web.pages import Request, page, parse_int
from memoryreview.web.presenters import findings
from memoryreview.web.presenters.actions import PROPOSAL_PANELS, can_decide, can_restore, decision_context
from memoryreview.web.presenters.comparison import compare
from memoryreview.web.presenters.decisions import Preview, ask_for_missing_fields, preview_of
from memoryreview.web.presenters.evidence import source_cards
from memoryreview.web.presenters.replay_cases import case_tables
from memoryreview.web.presenters.verdicts import verdict_sentence
from memoryreview.web.views import proposal_actions, queue
from memoryreview.web.views.opinions import opinion_context

_STILL_HERE = timedelta(seconds=40)


@page(write=REVIEWERS)
def proposal_page(request: Request, proposal_id: str) -> HttpResponse:
    proposal = open_proposal(proposal_id, actor=request.actor)
    panel = request.GET.get("do") if request.GET.get("do") in PROPOSAL_PANELS else None
    action, _, argument = request.POST.get("action", "").partition(":")
    try:
        if action and action != "mend":
            if address := proposal_actions.act(request, proposal, _form(request, proposal), action, argument):
                return redirect(address)
            proposal = open_proposal(proposal_id, actor=request.actor)
        if (seen := _seen(request)) and (panel or action == "mend" or proposal.pending):
            require_pending(proposal)
            require_revision(proposal, seen)
        if action == "mend":
            return _show_fix(request, proposal, argument)
    except (Conflict, Forbidden, Invalid, TooLarge) as refusal:
        # Do not open a panel on text that the reviewer has not seen: the next key press would decide on it.
        return _show(
            request, open_proposal(proposal_id, actor=request.actor), panel if action else None, refusal
        )
    return _show(request, proposal, panel)


def _seen(request: Request) -> int:
    return parse_int(request.POST.get("revision") or request.GET.get("seen"))


def _form(request: Request, proposal: Proposal) -> WordingForm:
    return WordingForm(proposal, request.POST, seen=_seen(request))


def _draft(request: Request, proposal: Proposal, form: WordingForm) -> RevisionDraft:
    return draft_with(proposal, ProposalEdits.read(form.edits()), actor=request.actor)


def _show_fix(request: Request, proposal: Proposal, key: str) -> HttpResponse:
    """Show the editor with a suggested fix applied on top of whatever was typed. Nothing is saved."""
    form = _form(request, proposal)
    before = _draft(request, proposal, form)
    fix = findings.fix_for(proposal, before, key)
    form.apply(fix["edits"])
    after = _draft(request, proposal, form).content
    fixed = {
        "label": fix["label"],
        "comparison": compare(before.content, after),
        "of_sources": "sources" in fix["edits"],
    }
    return _show(request, proposal, "edit", form=form, fix=fixed)


def _show(
    request: Request,
    proposal: Proposal,
    panel: str | None,
    refusal: Refusal | None = None,
    *,
    form: WordingForm | None = None,
    fix: dict[str, Any] | None = None,
) -> HttpResponse:
    revision, form = proposal.current, form or _form(request, proposal)
    panel = panel if can_decide(proposal, request.actor) else None
    served = revision.target_versions[0] if proposal.op == Op.UPDATE else None
    served = served.memory.current if served and proposal.pending else served
    posted_comment = request.POST.get("action") in ("comment", "request") and not isinstance(
        refusal, Invalid | TooLarge
    )
    context = {
        "revision": revision,
        "comparison": compare(
            served.content if served else None, revision.content, findings.flagged_spans(proposal.findings)
        ),
        "findings": findings.finding_rows(proposal.findings),
        "conflicts": conflicting_memories(proposal.findings),
        "flagged_sources": findings.flagged_sources(proposal.findings),
        "with_credentials": findings.sources_with_credentials(revision.content)
        if panel == "downgrade"
        else [],
        "against": served,
        "form": form,
        "typed": [form[name] for name in form.changed] if refusal and panel != "edit" else [],
        "comment": "" if posted_comment else request.POST.get("comment", ""),
        "fix": fix,
        "refusal": refusal,
        "rejections": REJECTIONS,
        "source_cards": source_cards(list(revision.sources.all())),
        **_sidebar_context(request, proposal),
        **decision_context(request, proposal, panel),
        **case_tables(proposal),
        **opinion_context(proposal, request.actor),
    }
    if proposal.pending:
        context["may_override"] = request.actor.is_admin and (
            bool(context["obstacles"]) or isinstance(refusal, gate.Blocked) or "override" in request.POST
        )
        context["questions"] = proposal.op != Op.RETIRE and ask_for_missing_fields(
            form, revision.content, proposal.subject
        )
        context["previews"] = _previews(request, proposal, form, downgrading=panel == "downgrade")
    if request.POST.get("action") not in ("comment", "request"):
        form.add_refusal(refusal)
    return render(request, "proposal/page.html", context, status=refusal.status if refusal else 200)


@page()
def revision_page(request: Request, proposal_id: str, number: int) -> HttpResponse:
    proposal = get_proposal(proposal_id, actor=request.actor)
    revisions = {each.number: each for each in proposal.revisions.all()}
    if number not in revisions:
        raise NotFound(f"This proposal has no revision {number}.")
    shown, before = revisions[number], revisions.get(number - 1)
    context = {
        "proposal": proposal,
        "revision": shown,
        "numbers": sorted(revisions),
        "can_restore": can_restore(proposal, shown, request.actor),
        "verdicts": [
            (each, verdict_sentence(each, each.summary))
            for each in shown.replays.exclude(verdict=None).filter(state=Progress.DONE)
        ],
        "comparison": compare(before.content if before else None, shown.content),
        "source_cards": source_cards(list(shown.sources.all()), opened=0),
    }
    return render(request, "proposal/revision.html", context)


def _sidebar_context(request: Request, proposal: Proposal) -> dict[str, Any]:
    revision = proposal.current
    cited = [source.episode_id for source in revision.content.sources]
    own = {proposal.memory_id, *(version.memory_id for version in revision.target_versions)}
    related = similar(proposal.family, proposal.subject, revision.text or "", limit=3 + len(own))
    group = Proposal.objects.filter(project=proposal.project_id, state=State.PENDING, group=proposal.group)
    steps = [
        *proposal.revisions.only("number", "seq", "actor", "created_at", "proposal"),
        *proposal.decisions.all(),
        *proposal.comments.all(),
    ]
    return {
        "place": queue.place_in_queue(request, proposal) if proposal.pending else None,
        "suggested": source_cards(list(proposal.suggestions.exclude(episode__in=cited)), opened=0),
        "related": [entry for entry in related if entry.id not in own][:3],
        "siblings": group.exclude(pk=proposal.pk).select_related("current").order_by("seq")[:10],
        "timeline": sorted(steps, key=lambda step: step.seq),
    }


def _previews(
    request: Request, proposal: Proposal, form: WordingForm, *, downgrading: bool
) -> dict[str, Preview]:
    statuses = [Status.ACTIVE]
    if downgrading and proposal.op != Op.RETIRE:
        statuses = [Status.EPISODES] if proposal.stale else [Status.TENTATIVE, Status.EPISODES]
    try:
        draft = _draft(request, proposal, form)
    except Refusal as refusal:
        return {status: Preview("", refusal.message) for status in statuses}
    shared = set(request.POST.getlist("share"))
    return {
        status: preview_of(effects(proposal.op, draft, status, shared), proposal.family, proposal.subject)
        for status in statuses
    }


@page(read=None, write=REVIEWERS)
def live_preview(request: Request, proposal_id: str) -> HttpResponse:
    proposal = get_proposal(proposal_id, actor=request.actor)
    previews = _previews(
        request, proposal, _form(request, proposal), downgrading=request.GET.get("do") == "downgrade"
    )
    return render(request, "parts/previews.html", {"previews": previews})


@page(read=None, write=REVIEWERS)
def presence(request: Request, proposal_id: str) -> HttpResponse:
    """Record that this reviewer is here, and show who else is and whether the proposal has changed."""
    proposal, now = get_proposal(proposal_id, actor=request.actor), timezone.now()
    # Opening the page stored nothing, so this is when the queue learns of the findings that it showed.
    check_and_store(proposal.pk, request.actor.project)
    Presence.objects.update_or_create(user=request.user, defaults={"proposal": proposal, "seen_at": now})
    here = Presence.objects.filter(proposal=proposal, seen_at__gt=now - _STILL_HERE).exclude(
        user=request.user
    )
    context = {
        "proposal": proposal,
        "others": here.values_list("user__username", flat=True),
        "moved": not proposal.pending or proposal.current.number != parse_int(request.GET.get("revision")),
    }
    return render(request, "proposal/presence.html", context)
