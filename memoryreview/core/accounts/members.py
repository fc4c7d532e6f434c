"""Adds and removes a project's members, and changes their roles."""

from memoryreview.core.access import ADMINS, Actor
from memoryreview.core.accounts.projects import role_of
from memoryreview.core.accounts.tokens import revoke
from memoryreview.core.audit.log import Log, write
from memoryreview.lib.errors import Conflict, NotFound, Stale
from memoryreview.models import Event, Membership, Token, User
from memoryreview.schemas.accounts import MemberIn, account_name
from memoryreview.vocabulary import Role


class AlreadyMember(Conflict):
    def __init__(self, member: Membership) -> None:
        super().__init__(f"{member.user.username} is already a member, with the role {member.role}.")
        self.member = member


def set_member(data: MemberIn, *, actor: Actor) -> Membership:
    """Add a member, creating the account if needed, or change a member's role."""
    actor.require(ADMINS)
    with write(actor) as log:
        return _set_role(log, _get_or_create_user(data.name), data.role)


def add_member(data: MemberIn, *, actor: Actor) -> Membership:
    """Add a member. Unlike `set_member`, this raises if they are a member already."""
    actor.require(ADMINS)
    with write(actor) as log:
        user = _get_or_create_user(data.name)
        _forbid_own_change(user, actor)
        if user.is_superuser:
            raise Conflict(f"{user.username} is the first admin, and runs every project already.")
        if member := user.memberships.filter(project=actor.project).first():
            raise AlreadyMember(member)
        return _set_role(log, user, data.role)


def change_role(data: MemberIn, *, seen: str | None, actor: Actor) -> Membership:
    """Change a member's role. Raises `Stale` if it is no longer `seen`, the role that the admin saw."""
    actor.require(ADMINS)
    with write(actor) as log:
        user = _get_unchanged_member(data.name, seen, actor).user
        if user.is_superuser:
            raise Conflict(f"{user.username} is the first admin, and runs every project whatever their role.")
        return _set_role(log, user, data.role)


def remove_member(name: str, *, actor: Actor, seen: str | None = None) -> None:
    actor.require(ADMINS)
    with write(actor) as log:
        member = _get_unchanged_member(name, seen, actor)
        _forbid_own_change(member.user, actor)
        log.event("member.removed", f"user_{member.user_id}")
        for token in Token.objects.filter(project=actor.project, user=member.user, revoked_at=None):
            revoke(log, token)
        member.delete()


def _set_role(log: Log, user: User, role: str) -> Membership:
    project = log.actor.project
    _forbid_own_change(user, log.actor)
    member, added = Membership.objects.get_or_create(project=project, user=user, defaults={"role": role})
    if added:
        # Revoke links issued by another project's admin, who could otherwise use them to enter this project.
        for link in user.links.all():
            if link.issuer and (link.issuer == user or role_of(link.issuer, project) != Role.ADMIN):
                link.delete()
    if added or member.role != role:
        member.role = role
        member.save()
        log.event("member.added" if added else "member.changed", f"user_{user.pk}", role=role)
    return member


def _get_unchanged_member(name: str, seen: str | None, actor: Actor) -> Membership:
    user = User.objects.filter(username=account_name(name)).first()
    role = Membership.objects.filter(project=actor.project, user=user).values_list("role", flat=True).first()
    if user and seen not in (None, role):
        changes = Event.objects.filter(project=actor.project, target=f"user_{user.pk}").exclude(
            action="member.linked"
        )
        change = f"made {user.username} {role}" if role else f"removed {user.username}"
        raise Stale("membership", [(each.actor, change) for each in changes.order_by("-seq")[:1]])
    return get_member(name, actor=actor)


def get_member(name: str, *, actor: Actor) -> Membership:
    members = Membership.objects.select_related("user").filter(project=actor.project)
    member = members.filter(user__username=account_name(name)).first()
    if member is None:
        raise NotFound(f"The project {actor.project.name!r} has no member named {name!r}.")
    return member


def _get_or_create_user(name: str) -> User:
    return User.objects.filter(username=name).first() or User.objects.create_user(name)


def _forbid_own_change(user: User, actor: Actor) -> None:
    # This is also what keeps a project from losing its last admin.
    if user.pk == actor.user_id:
        raise Conflict("You cannot change your own membership. Ask another admin.")
