"""A family's cases."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from memoryreview.core import spending
from memoryreview.core.access import REVIEWERS
from memoryreview.core.audit.queries import checkpoint
from memoryreview.core.episodes.recorder import task_digest
from memoryreview.core.families import get_family
from memoryreview.evidence.replay import cases
from memoryreview.evidence.replay.case_selection import family_problem
from memoryreview.ingest import import_records, uploads
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Options
from memoryreview.ingest.staging import Stage
from memoryreview.lib.errors import Conflict, Invalid, NotFound, Refusal, TooLarge
from memoryreview.lib.text.conversation import as_text, turns
from memoryreview.models import Case, Family
from memoryreview.schemas.replays import CaseIn, CasePatch
from memoryreview.web.forms.editors import CaseForm
from memoryreview.web.pages import Request, link, page, paginate, parse_int
from memoryreview.web.presenters.moves import show_step
from memoryreview.web.presenters.transcripts import steps

_SUGGESTED = 30


def _values(case: Case) -> dict[str, Any]:
    same = {name: getattr(case, name) for name in ("task", "subject", "guard")}
    return same | {"expected": as_text(case.expected), "tags": ", ".join(case.tags or ())}


@page(read=REVIEWERS, write=REVIEWERS)
def case_page(request: Request, case_id: str) -> HttpResponse:
    case, refusal = cases.get_case(case_id, actor=request.actor, removed_too=request.method == "POST"), None
    seen = parse_int(request.POST.get("revision"), case.revision)
    rows = Case.objects.filter(Q(pk=case.public_id) | Q(original=case.public_id))
    shown = next((each for each in rows if each.revision == seen), case)
    form = CaseForm(_values(case), _values(shown), request.POST)
    if request.method == "POST":
        try:
            if "remove" in request.POST:
                cases.remove_case(case_id, actor=request.actor, revision=seen)
            else:
                typed = form.changed_fields(json_expected=not isinstance(case.expected, str | None))
                cases.edit_case(case_id, CasePatch.read(typed | {"revision": seen}), actor=request.actor)
            done = "removed" if "remove" in request.POST else "saved"
            messages.success(
                request, f"The case is {done}. Run a replay that used it again, to see the effect."
            )
            return redirect(link(request.actor, "cases", case.family.name))
        except (Conflict, Invalid, NotFound, TooLarge) as error:
            form.add_refusal(refusal := error)
    context = {
        "family": case.family,
        "case": case,
        "form": form,
        "refusal": refusal,
        "step": case.recorded and show_step(case.recorded),
        "steps": steps(turns(case.messages or [])),
    }
    return render(request, "family/case.html", context, status=refusal.status if refusal else 200)


@page(write=REVIEWERS)
def cases_page(request: Request, name: str) -> HttpResponse:
    family = get_family(name, actor=request.actor)
    form = CaseForm({}, {}, request.POST if request.POST.get("action") == "add" else QueryDict())
    refusal = None
    if request.method == "POST":
        try:
            messages.success(request, _change(request, family, form))
            return redirect(link(request.actor, "cases", family.name))
        except (Conflict, Invalid, TooLarge) as error:
            form.add_refusal(refusal := error)
    stored = cases.visible_cases(actor=request.actor).filter(family=family)
    total = stored.count()
    context: dict[str, Any] = {
        "family": family,
        "form": form,
        "refusal": refusal,
        "window": paginate(request, cases.with_twins(stored).order_by("-seq")),
        "total": total,
        "why_not": family_problem(family),
        "spent": spending.spent_today(family),
        "suggested": cases.suggest_cases(family, _SUGGESTED)
        if not (total or family.policy.step_cases) or "suggest" in request.GET
        else None,
    }
    return render(request, "family/cases.html", context, status=refusal.status if refusal else 200)


def _change(request: Request, family: Family, form: CaseForm) -> str:
    if "remove" in request.POST:
        pk, _, revision = request.POST["remove"].partition(":")
        cases.remove_case(pk, actor=request.actor, revision=parse_int(revision) or None)
        return "The case is removed."
    before, remarks = checkpoint(request.actor.project)["seq"], []
    if request.POST.get("action") == "upload":
        remarks = _upload(request, family)
    elif form.posted:
        cases.add_cases([_typed(form, family)], actor=request.actor)
    else:
        cases.add_episodes_as_cases(request.POST.getlist("episode"), actor=request.actor)
    added = cases.with_twins(family.cases.filter(seq__gt=before, actor=request.actor.name, removed=False))
    if twins := added.filter(used_instead__isnull=False).count():
        remarks.append(
            f"{twins:,} repeat the task of an older case, which replays use instead. Edit that one."
        )
    count = added.count()
    return " ".join(
        [f"Added {count:,} case{pluralize(count)}." if count else "Nothing new was added.", *remarks]
    )


def _typed(form: CaseForm, family: Family) -> CaseIn:
    item = CaseIn.read(form.changed_fields() | {"family": family.name})
    twins = family.cases.filter(
        removed=False, step=None, subject=item.subject, task_digest=task_digest(item.stated_task)
    )
    if twins.exclude(digest=item.digest).exists():
        raise Conflict(
            "A case has this task already, and replays use only one for each. Edit that one.", field="task"
        )
    return item


def _upload(request: Request, family: Family) -> list[str]:
    """Add the cases in the uploaded file, and return remarks on how it was read."""
    upload = request.FILES.get("file")
    if upload is None:
        raise Invalid("Choose a file first.")
    with closing(Stage()) as stage, TemporaryDirectory() as scratch:
        (path := Path(scratch) / "cases").write_bytes(upload.read())
        reader = FileReader(Options(family.name), Path(scratch), FORMATS["cases"], uploads.unpack_budget())
        records = (_only_cases_of(family, record) for record in reader.records(path, upload.name))
        checked = import_records.check(records, stage, actor=request.actor)
        if checked.errors:
            raise Invalid(" ".join([*checked.errors[:3], "Nothing was added."]))
        import_records.commit(
            stage, import_records.Summary(), actor=request.actor, advance=lambda count: None
        )
    read_as = [f"Read as {title}." for _, title in reader.files_read if title != FORMATS["cases"].title]
    return read_as[:1] + [f"Left out {what}: {count:,}." for what, count in checked.left_out.items()]


def _only_cases_of(family: Family, record: Record) -> Record:
    if isinstance(record.body, LeftOut | Refusal):
        return record
    if not isinstance(record.body, CaseIn):
        return Record(
            record.place, Invalid("This is not a case. Other records go in through the Import page.")
        )
    if record.body.family != family.name:
        message = (
            f"This case is for the family {record.body.family!r}. Add it there, or through the Import page."
        )
        return Record(record.place, Invalid(message))
    return record
