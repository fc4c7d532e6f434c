"""Single-use sign-in links: how the first admin and each new member get in without a default password."""

import secrets
from datetime import timedelta
from itertools import count

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from memoryreview.core.access import ADMINS, Actor
from memoryreview.core.accounts.members import get_member
from memoryreview.core.accounts.projects import DEFAULT, ensure_project
from memoryreview.core.accounts.tokens import secret_digest
from memoryreview.core.audit.log import write
from memoryreview.lib.errors import Forbidden, NotFound
from memoryreview.models import Project, SignInLink, User
from memoryreview.schemas.accounts import account_name
from memoryreview.vocabulary import Role

LIFETIME = timedelta(days=3)
REVOKED = (
    "The sign-in link that {name} had no longer works, as it was made by an admin of another project. "
    "For a new one, the server's operator can run: memoryreview user link {name}"
)


def first_admin_link(base_url: str) -> str | None:
    """Return a link that creates the first admin, or None once anyone has signed in."""
    return None if _anyone_signed_in() else _issue(None, base_url)


def operator_link(name: str) -> str:
    """Return a link for any user. It checks no role, as the operator can read the database anyway."""
    user = User.objects.filter(username=account_name(name)).first()
    if user is None:
        raise NotFound(f"There is no user named {name!r}. Add one with: memoryreview user add")
    return _issue(user, settings.PUBLIC_URL)


def member_link(name: str, *, actor: Actor) -> str:
    """Return a link for a member, if the actor is an admin of all that member's projects."""
    actor.require(ADMINS)
    with write(actor) as log:
        user = get_member(name, actor=actor).user
        if not _administers_all_projects_of(user, actor):
            raise Forbidden(
                f"{name} also works in a project that you do not run, and a link would open that one too. "
                f"The server's operator can run: memoryreview user link {name}"
            )
        log.event("member.linked", f"user_{user.pk}")
        return _issue(user, settings.PUBLIC_URL, issuer_id=actor.user_id)


def has_link(name: str) -> bool:
    return SignInLink.objects.filter(
        user__username=account_name(name), expires_at__gt=timezone.now()
    ).exists()


def redeem(secret: str) -> User:
    """Use up a link, and return the user that it signs in."""
    with transaction.atomic():
        live = SignInLink.objects.filter(digest=secret_digest(secret), expires_at__gt=timezone.now())
        link = live.first()
        # Of two requests that race, only one deletes the row.
        if link is None or not live.delete()[0] or (link.user is None and _anyone_signed_in()):
            raise NotFound("This sign-in link was already used, was replaced, or has expired.")
        return link.user or _make_first_admin()


def _issue(user: User | None, base_url: str, issuer_id: int | None = None) -> str:
    secret = secrets.token_urlsafe(32)
    with transaction.atomic():
        SignInLink.objects.filter(user=user).delete()
        SignInLink.objects.create(
            digest=secret_digest(secret), user=user, issuer_id=issuer_id, expires_at=timezone.now() + LIFETIME
        )
    return f"{base_url}/link/{secret}"


def _anyone_signed_in() -> bool:
    return User.objects.filter(last_login__isnull=False).exists()


def _administers_all_projects_of(user: User, actor: Actor) -> bool:
    if User.objects.filter(pk=actor.user_id or 0, is_superuser=True).exists():
        return True
    administered = Project.objects.filter(memberships__user=actor.user_id, memberships__role=Role.ADMIN)
    return not user.is_superuser and not user.memberships.exclude(project__in=administered).exists()


def _make_first_admin() -> User:
    ensure_project(DEFAULT)
    names = ("admin" if number == 1 else f"admin-{number}" for number in count(1))
    name = next(name for name in names if not User.objects.filter(username=name).exists())
    return User.objects.create_user(name, is_superuser=True, last_login=timezone.now())
