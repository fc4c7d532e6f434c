"""The pages outside any project: signing in, one's password, and the list of projects."""

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.db import DatabaseError
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from memoryreview.core.accounts import links
from memoryreview.core.accounts.projects import create_project, projects_of
from memoryreview.lib.errors import NotFound, Refusal
from memoryreview.models import Project, Proposal
from memoryreview.schemas.accounts import ProjectIn
from memoryreview.vocabulary import State
from memoryreview.web.pages import LAST_PROJECT, Request, parse_int

_BY_LINK = "signed_in_by_link"


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        Project.objects.exists()
    except DatabaseError:
        return HttpResponse("The database does not answer.\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")


@require_http_methods(["GET", "HEAD", "POST"])
def follow_link(request: HttpRequest, secret: str) -> HttpResponse:
    if request.method != "POST" and _is_prefetch(request):
        return render(request, "account/link.html")
    try:
        user = links.redeem(secret)
    except NotFound as refusal:
        return render(request, "account/link.html", {"refusal": refusal}, status=refusal.status)
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session[_BY_LINK] = True
    return redirect("home")


def _is_prefetch(request: HttpRequest) -> bool:
    """Whether this is a chat app's link preview or a browser's prefetch, which must not use up the link."""
    agent = request.headers.get("User-Agent", "").lower()
    previewer = any(word in agent for word in ("bot", "preview", "whatsapp", "externalhit"))
    return previewer or request.method == "HEAD" or "Sec-Purpose" in request.headers


@login_required
def home(request: Request) -> HttpResponse:
    projects = projects_of(request.user)
    last = projects.filter(pk=parse_int(request.COOKIES.get(LAST_PROJECT))).first()
    waiting = Proposal.objects.filter(project=OuterRef("pk"), state=State.PENDING)
    project = last or projects.filter(Exists(waiting)).first() or projects.first()
    return redirect("overview", project.name) if project else redirect("projects")


@login_required
def projects_page(request: Request) -> HttpResponse:
    context: dict[str, object] = {"projects": projects_of(request.user)}
    if request.method != "POST":
        return render(request, "account/projects.html", context)
    try:
        project = create_project(ProjectIn.read({"name": request.POST.get("name")}), user=request.user)
    except Refusal as refusal:
        return render(request, "account/projects.html", context | {"refusal": refusal}, status=refusal.status)
    return redirect("members", project.name)


@login_required
def password_page(request: Request) -> HttpResponse:
    # A sign-in link is also how a forgotten password is replaced.
    knows_old = request.user.has_usable_password() and not request.session.get(_BY_LINK)
    form = (PasswordChangeForm if knows_old else SetPasswordForm)(request.user, request.POST or None)
    if not form.is_valid():
        return render(request, "account/password.html", {"form": form}, status=422 if form.is_bound else 200)
    update_session_auth_hash(request, form.save())
    request.session.pop(_BY_LINK, None)
    messages.success(request, f"Your password is set. Sign in with the name {request.user.username}.")
    return redirect("home")
