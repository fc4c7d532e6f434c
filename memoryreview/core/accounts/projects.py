"""Creates and finds projects, and looks up a user's role in one."""

from django.db import transaction
from django.db.models import QuerySet

from memoryreview.core.access import Actor
from memoryreview.lib.errors import Conflict, Forbidden, NotFound
from memoryreview.lib.text.cleaning import clean_name
from memoryreview.models import Head, Membership, Project, User
from memoryreview.schemas.accounts import ProjectIn
from memoryreview.vocabulary import Role

DEFAULT = "default"


def ensure_project(name: str) -> Project:
    with transaction.atomic():
        project, _ = Project.objects.get_or_create(name=ProjectIn.read({"name": name}).name)
        Head.objects.get_or_create(project=project)
    return project


def create_project(data: ProjectIn, *, user: User) -> Project:
    if not user.is_superuser:
        raise Forbidden("Only the first admin can create projects.")
    if Project.objects.filter(name=data.name).exists():
        raise Conflict(f"There is already a project named {data.name!r}.", field="name")
    return ensure_project(data.name)


def get_project(name: str) -> Project:
    project = Project.objects.filter(name=clean_name(name)).first()
    if project is None:
        raise NotFound(f"There is no project named {name!r}.")
    return project


def projects_of(user: User) -> QuerySet[Project]:
    projects = Project.objects.order_by("name")
    return projects if user.is_superuser else projects.filter(memberships__user=user)


def role_of(user: User, project: Project) -> str | None:
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.ADMIN
    return Membership.objects.filter(project=project, user=user).values_list("role", flat=True).first()


def actor_for(user: User, project_name: str) -> Actor:
    project = Project.objects.filter(name=clean_name(project_name)).first()
    role = project and role_of(user, project)
    if not project or not role:
        raise NotFound(f"There is no project named {project_name!r}, or you are not a member of it.")
    return Actor(project, f"user:{user.username}", role, user_id=user.pk)
