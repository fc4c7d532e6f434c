"""What every page shares: the access check, the top bar, links and pagination."""

import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from django_htmx.middleware import HtmxDetails

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.accounts.projects import DEFAULT, actor_for, projects_of
from memoryreview.lib.errors import Refusal
from memoryreview.models import Proposal, User
from memoryreview.review import rechecks
from memoryreview.schemas.filters import Filter
from memoryreview.vocabulary import Role, State
from memoryreview.web import timezones

P = ParamSpec("P")
M = TypeVar("M")
F = TypeVar("F", bound=Filter)

PAGE_SIZE = 50
LAST_PROJECT = "memoryreview_project"
# Links keep these parameters, so that "next" stays inside the list that the reviewer chose.
_QUEUE_FILTERS = ("family", "op", "q", "show", "sort")


class Request(HttpRequest):
    user: User
    actor: Actor
    htmx: HtmxDetails


def page(
    *, read: tuple[Role, ...] | None = PEOPLE, write: tuple[Role, ...] | None = None
) -> Callable[[Callable[Concatenate[Request, P], HttpResponseBase]], Callable[..., HttpResponseBase]]:
    """Decorate a project's view. `read` names the roles that may GET it, and `write` those that may POST."""

    def decorate(
        view: Callable[Concatenate[Request, P], HttpResponseBase],
    ) -> Callable[..., HttpResponseBase]:
        @require_http_methods((["GET", "HEAD"] if read else []) + (["POST"] if write else []))
        @wraps(view)
        def guarded(request: Request, project: str, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _ask_to_sign_in(request)
            timezone.activate(timezones.zone_of(request))
            try:
                request.actor = actor_for(request.user, project)
                request.actor.require((write if request.method == "POST" else read) or ())
                return _remember_project(request, view(request, *args, **kwargs))
            except Refusal as refusal:
                return render(request, "refused.html", {"refusal": refusal}, status=refusal.status)
            finally:
                timezone.deactivate()

        return guarded

    return decorate


def _remember_project(request: Request, response: HttpResponseBase) -> HttpResponseBase:
    """The home page opens the last project. A cookie holds it, as saving the session would take the lock."""
    if request.COOKIES.get(LAST_PROJECT) != (pk := str(request.actor.project.pk)):
        response.set_cookie(
            LAST_PROJECT,
            pk,
            settings.SESSION_COOKIE_AGE,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
    return response


def _ask_to_sign_in(request: Request) -> HttpResponse:
    if request.htmx and (request.method == "POST" or not request.htmx.boosted):
        # Leaving the page would lose what was typed. The script says what to do.
        return HttpResponse(status=401)
    return redirect_to_login(request.get_full_path())


def top_bar_context(request: HttpRequest) -> dict[str, Any]:
    """Return the top bar's context. It is lazy, so that an htmx fragment runs none of its queries."""
    actor: Actor | None = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {
        "actor": actor,
        "project": actor.project,
        "projects": projects_of(request.user),  # type: ignore[arg-type]
        "waiting": partial(_waiting, actor),
        "zone": timezone.get_current_timezone_name(),
    }


def _waiting(actor: Actor) -> dict[str, Any]:
    queues = (
        Proposal.objects.filter(project=actor.project, state=State.PENDING),
        rechecks.waiting(actor=actor),
    )
    each = [rows.aggregate(count=Count("created_at"), oldest=Min("created_at")) for rows in queues]
    oldest = min((row["oldest"] for row in each if row["count"]), default=None)
    return {"count": sum(row["count"] for row in each), "oldest": oldest}


def link(actor: Actor, name: str, *args: object, **query: object) -> str:
    wanted = {key: value for key, value in query.items() if value}
    return reverse(name, args=[actor.project.name, *args], query=wanted)


def back_url(request: Request, default: str) -> str:
    """Return the URL of the list that a form was sent from, with its filters."""
    back = request.GET.get("back", "")
    return back if back.startswith(link(request.actor, "queue")) and back.isprintable() else default


def command_line(actor: Actor, words: str) -> str:
    """Return a command line for this project, for the reader to copy."""
    name = actor.project.name
    return f"memoryreview {words}" + ("" if name == DEFAULT else f" --project {shlex.quote(name)}")


def read_filter(request: HttpRequest, kind: type[F], **defaults: object) -> F:
    given: dict[str, Any] = {
        name: value for name, value in request.GET.items() if name in kind.model_fields and value
    }
    return kind.read(defaults | timezones.with_zones(given))


def parse_int(text: object, default: int = 0) -> int:
    return (
        int(text)
        if isinstance(text, str) and text.isascii() and text.isdigit() and len(text) < 10
        else default
    )


@dataclass(frozen=True)
class ListPage(Generic[M]):
    """One page of a list. It holds no total, because counting a million rows is slow."""

    rows: list[M]
    previous: int | None
    next: int | None


def paginate(request: HttpRequest, rows: QuerySet[Any, M], *, size: int | None = None) -> ListPage[M]:
    """Return the requested page, or the last page if the list is now shorter than that."""
    number, size = _page_number(request), size or PAGE_SIZE
    found = list(rows[(number - 1) * size : number * size + 1])
    if not found and number > 1:
        number = max(math.ceil(rows.count() / size), 1)
        found = list(rows[(number - 1) * size : number * size])
    return ListPage(found[:size], number - 1 or None, number + 1 if len(found) > size else None)


def rows_needed(request: HttpRequest) -> int:
    """Count the rows up to the end of this page, plus one to detect a next page."""
    return _page_number(request) * PAGE_SIZE + 1


def _page_number(request: HttpRequest) -> int:
    return max(parse_int(request.GET.get("page")), 1)


def queue_filters(request: Request) -> dict[str, str]:
    return {name: value for name in _QUEUE_FILTERS if (value := request.GET.get(name))}
