"""The settings pages: members, tokens, notices, the server and the demo."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db import connection
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryreview.core.access import ADMINS, PEOPLE
from memoryreview.core.accounts import links, members, tokens
from memoryreview.core.families import visible_families
from memoryreview.demo import remove_demo
from memoryreview.lib.encryption import decrypt
from memoryreview.lib.errors import NotFound, Refusal
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Membership, User
from memoryreview.ops import jobs
from memoryreview.ops.notices import destinations, mail
from memoryreview.schemas.accounts import MemberIn, TokenIn
from memoryreview.schemas.notices import DestinationIn
from memoryreview.vocabulary import PERSON_ROLES, Role
from memoryreview.web.forms.base import split_names
from memoryreview.web.pages import Request, link, page


@page(write=ADMINS)
def members_page(request: Request) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        if request.method == "POST" and not (context := _change_member(request)):
            return redirect(link(request.actor, "members"))
    except members.AlreadyMember as known:
        context = {"refusal": known, "already": known.member}
    except Refusal as refusal:
        context = {"refusal": refusal}
    rows = Membership.objects.filter(project=request.actor.project).select_related("user")
    context |= {
        "members": rows.order_by("user__username"),
        "owners": User.objects.filter(is_superuser=True),
        "roles": PERSON_ROLES,
        "manageable": rows.exclude(user=request.user) if request.actor.is_admin else [],
    }
    return _render(request, "settings/members.html", context)


def _change_member(request: Request) -> dict[str, Any]:
    """Apply the posted action, and return any new sign-in link. It is never put in the session."""
    action, name, seen = request.POST.get("action"), request.POST.get("name", ""), request.POST.get("seen")
    if action == "remove":
        members.remove_member(name, actor=request.actor, seen=seen)
        messages.success(request, f"{name} is no longer a member, and their tokens are revoked.")
        return {}
    if action == "link":
        return {"invited": name, "secret": links.member_link(name, actor=request.actor)}
    data = MemberIn.read({"name": name, "role": request.POST.get("role")})
    if action != "set":
        return _add_member(request, data)
    members.change_role(data, seen=seen, actor=request.actor)
    messages.success(request, f"{data.name} now has the role {data.role}.")
    return {}


def _add_member(request: Request, data: MemberIn) -> dict[str, Any]:
    is_new, had_link = not User.objects.filter(username=data.name).exists(), links.has_link(data.name)
    members.add_member(data, actor=request.actor)
    if is_new:
        return {"invited": data.name, "secret": links.member_link(data.name, actor=request.actor)}
    messages.success(
        request, f"{data.name}, who already has an account, is now a member with the role {data.role}."
    )
    if had_link and not links.has_link(data.name):
        messages.error(request, links.REVOKED.format(name=data.name))
    return {}


@page(write=PEOPLE)
def tokens_page(request: Request) -> HttpResponse:
    context: dict[str, Any] = {}
    try:
        if "revoke" in request.POST:
            token = tokens.revoke_token(clean(request.POST["revoke"]), actor=request.actor)
            messages.success(request, f"The token {token.name} is revoked.")
            return redirect(link(request.actor, "tokens"))
        if request.method == "POST":
            context["created"], context["secret"] = tokens.create_token(
                _token_in(request), actor=request.actor
            )
    except Refusal as refusal:
        context["refusal"] = refusal
    own = PERSON_ROLES[: PERSON_ROLES.index(Role(request.actor.role)) + 1]
    context |= {"tokens": tokens.visible_tokens(actor=request.actor), "own_roles": own}
    return _render(request, "settings/tokens.html", context)


def _token_in(request: Request) -> TokenIn:
    role = request.POST.get("role")
    return TokenIn.read(
        {
            "role": role,
            "name": request.POST.get("name", "").strip() or None,
            "user": request.user.username if role in PERSON_ROLES else None,
            "families": _families(request),
        }
    )


def _families(request: Request) -> list[str]:
    """Split the family names at commas, except on a line that is exactly the name of a family."""
    known = set(
        visible_families(actor=request.actor).filter(name__contains=",").values_list("name", flat=True)
    )
    lines = map(str.strip, request.POST.get("families", "").splitlines())
    return [name for line in lines for name in ([line] if line in known else split_names(line))]


@page()
def server_page(request: Request) -> HttpResponse:
    context = {"health": jobs.health(), "database": connection.display_name, "url": settings.PUBLIC_URL}
    return render(request, "settings/server.html", context)


def _render(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(
        request, template, context, status=context["refusal"].status if "refusal" in context else 200
    )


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
            if not (secret := _change_destination(request)):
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


def _change_destination(request: Request) -> str | None:
    """Apply the posted action, and return any new signing secret. It is never put in the session."""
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


@page(write=ADMINS)
def demo_page(request: Request) -> HttpResponse:
    if not request.actor.project.is_demo:
        raise NotFound("This project is not the demo.")
    if request.method != "POST":
        return render(request, "settings/demo.html")
    remove_demo()
    messages.success(request, "The demo is removed. To get it back, run: memoryreview demo add")
    return redirect("home")
