"""Creates, revokes and authenticates API tokens."""

import hashlib
import secrets
from itertools import count
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.models import QuerySet

from memoryreview.core.access import ADMINS, PEOPLE, Actor
from memoryreview.core.accounts.projects import role_of
from memoryreview.core.audit.log import Log, write
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Project, Token, User
from memoryreview.models.fields import new_id
from memoryreview.models.prepared import prepared
from memoryreview.schemas.accounts import TokenIn, account_name
from memoryreview.vocabulary import PERSON_ROLES, Role

_UNKNOWN = "This token is unknown or was revoked."
# The project's other columns are deferred.
_PROJECT_COLUMNS = ("id", "name")


def secret_digest(secret: str) -> str:
    # The secrets are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(data: TokenIn, *, actor: Actor) -> tuple[Token, str]:
    """Return a new token and its secret. Only a digest of the secret is stored."""
    actor.require(PEOPLE if data.user else ADMINS)
    secret = "mr_" + secrets.token_urlsafe(32)
    with write(actor) as log:
        token = Token(
            id=new_id("tok"),
            name=_unused_name(data, actor),
            digest=secret_digest(secret),
            role=data.role,
            user=_owner(data.user, data.role, actor) if data.user else None,
            families=sorted(set(data.families)),
        )
        log.event("token.created", token.pk, role=data.role).save(token)
    return token, secret


def revoke_token(token_id: str, *, actor: Actor) -> Token:
    with write(actor) as log:
        token = visible_tokens(actor=actor).filter(pk=clean(token_id)).first()
        if token is None:
            raise NotFound("There is no such token.")
        if token.revoked_at is None:
            revoke(log, token)
    return token


def revoke(log: Log, token: Token) -> None:
    token.revoked_at = log.event("token.revoked", token.pk).at
    token.save(update_fields=["revoked_at"])


def visible_tokens(*, actor: Actor) -> QuerySet[Token]:
    actor.require(PEOPLE)
    tokens = Token.objects.filter(project=actor.project).select_related("user").order_by("-seq")
    return tokens if actor.is_admin else tokens.filter(user=actor.user_id)


def authenticate(secret: str) -> Actor:
    for pk, name, role, user_id, families, *project in _live_token(secret_digest(secret)):
        return _actor(
            Project.from_db(DEFAULT_DB_ALIAS, _PROJECT_COLUMNS, project), pk, name, role, user_id, families
        )
    raise Unauthenticated(_UNKNOWN)


@prepared
def _live_token(digest: str) -> QuerySet[Token, Any]:
    tokens = Token.objects.filter(digest=digest, revoked_at=None)
    return tokens.values_list(
        "pk", "name", "role", "user", "families", *(f"project__{name}" for name in _PROJECT_COLUMNS)
    )


def actor_of(token: Token) -> Actor:
    if token.revoked_at:
        raise Unauthenticated(_UNKNOWN)
    return _actor(token.project, token.pk, token.name, token.role, token.user_id, token.families)


def _actor(
    project: Project, pk: str, name: str, role: str, user_id: int | None, families: list[str]
) -> Actor:
    """Build a token's actor. A personal token never has a higher role than its owner has now."""
    allowed = frozenset(families) or None
    if user_id is None:
        return Actor(project, f"{role}:{name}", role, None, pk, allowed)
    user = User.objects.get(pk=user_id)
    if (member_role := role_of(user, project)) is None:
        raise Unauthenticated("This token's owner is no longer a member of the project.")
    return Actor(project, f"user:{user.username}", min(role, member_role, key=_rank), user_id, pk, allowed)


def _rank(role: str) -> int:
    return PERSON_ROLES.index(Role(role))


def _owner(name: str, role: str, actor: Actor) -> User:
    user = User.objects.filter(username=account_name(name)).first()
    member_role = user and role_of(user, actor.project)
    if not user or not member_role:
        raise Invalid(f"The project {actor.project.name!r} has no member named {name!r}.", field="user")
    if actor.user_id not in (None, user.pk):
        raise Forbidden("A personal token acts in its owner's name, so only they can create it.")
    if _rank(role) > _rank(member_role):
        raise Invalid(f"{name} is a {member_role}, and a token cannot outrank its owner.", field="role")
    return user


def _unused_name(data: TokenIn, actor: Actor) -> str:
    taken = set(Token.objects.filter(project=actor.project).values_list("name", flat=True))
    if data.name in taken:
        raise Conflict(f"A token is already named {data.name!r}, and the log knows it so.", field="name")
    numbered = (f"{data.user or data.role}-{number}" for number in count(1))
    return data.name or next(name for name in numbered if name not in taken)
