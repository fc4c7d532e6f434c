"""Where a project's notices go."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS
from memoryreview.lib.encryption import decrypt
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.cleaning import clean
from memoryreview.ops.notices import destinations, mail
from memoryreview.schemas.notices import DestinationIn
from memoryreview.web.pages import Request, link, page

KINDS = {"webhook": "Signed webhook", "slack": "Slack", "email": "E-mail digest"}
TOPICS = {
    "new": "New proposals",
    "failed": "Proposals that failed replay, or that a check blocks",
    "overdue": "Overdue proposals",
}
_BLANK = {"kind": "webhook", "topics": list(TOPICS), "overdue_days": 7, "period": "daily"}


@page(read=ADMINS, write=ADMINS)
def notices_page(request: Request) -> HttpResponse:
    context: dict[str, Any] = {"form": _BLANK}
    status = 200
    try:
        if request.method == "POST":
            if not (secret := _act(request)):
                return redirect(link(request.actor, "notices"))
            context["secret"] = secret
    except Refusal as refusal:
        context |= {"refusal": refusal, "form": _typed(request) if "kind" in request.POST else _BLANK}
        status = refusal.status
    rows = destinations.visible_destinations(actor=request.actor)
    context |= {
        "destinations": [(row, KINDS[row.kind]) for row in rows],
        "kinds": KINDS,
        "topics": TOPICS,
        "mail_problem": mail.problem(),
    }
    return render(request, "settings/notices.html", context, status=status)


def _act(request: Request) -> str | None:
    """A new webhook's secret. It goes in this one answer, and not in the session."""
    if "remove" in request.POST:
        removed = destinations.remove_destination(clean(request.POST["remove"]), actor=request.actor)
        messages.success(request, f"Notices no longer go to {removed.label}.")
        return None
    if "renew" in request.POST:
        return decrypt(destinations.renew_secret(clean(request.POST["renew"]), actor=request.actor).secret)
    if "test" in request.POST:
        if error := destinations.send_test(clean(request.POST["test"]), actor=request.actor):
            messages.error(request, f"The test was not delivered. {error}")
        else:
            messages.success(request, "The test was delivered.")
        return None
    added = destinations.add_destination(DestinationIn.read(_typed(request)), actor=request.actor)
    messages.success(request, f"Added {added.label}. Send a test to be sure that it works.")
    return decrypt(added.secret)


def _typed(request: Request) -> dict[str, Any]:
    names = ("kind", "address", "overdue_days", "period")
    fields = {name: request.POST.get(name, "").strip() or None for name in names}
    return fields | {"topics": request.POST.getlist("topics")}
