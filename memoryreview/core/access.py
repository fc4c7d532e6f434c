"""Who is acting, and what they may access."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Model, QuerySet

from memoryreview.lib.errors import Forbidden
from memoryreview.models import Project
from memoryreview.vocabulary import PERSON_ROLES, Role

M = TypeVar("M", bound=Model)

RUNNERS = (Role.RUNNER,)
ADMINS = (Role.ADMIN,)
REVIEWERS = (Role.REVIEWER, Role.ADMIN)
PEOPLE = PERSON_ROLES
PROPOSERS = (Role.AGENT, *REVIEWERS)
READERS = (Role.AGENT, *PEOPLE)


@dataclass(frozen=True, slots=True)
class Actor:
    """The person, token or job that makes a request, with its project and role."""

    project: Project
    # As the log shows it: "user:ada", "agent:support-bot" or "system:import".
    name: str
    role: str
    user_id: int | None = None
    token_id: str | None = None
    # None stands for every family.
    families: frozenset[str] | None = None
    # A background job's check that it has not been cancelled. Each write calls it after taking the project's
    # lock, and it may raise.
    raise_if_cancelled: Callable[[], None] | None = None

    @classmethod
    def system(cls, project: Project, name: str) -> "Actor":
        """Return an admin actor for the command line or a background job."""
        return cls(project, f"system:{name}", Role.ADMIN)

    @property
    def is_person(self) -> bool:
        return self.role in PEOPLE

    @property
    def can_review(self) -> bool:
        return self.role in REVIEWERS

    @property
    def is_admin(self) -> bool:
        return self.role in ADMINS

    def require(self, roles: tuple[Role, ...]) -> None:
        if self.role not in roles:
            raise Forbidden(f"This needs the role {' or '.join(roles)}; yours is {self.role}.")

    def can_access(self, family: str) -> bool:
        return self.families is None or family in self.families

    def require_family(self, family: str, *, field: str = "family") -> None:
        if not self.can_access(family):
            raise Forbidden(f"This token is not for the family {family!r}.", field=field)

    def scope(self, rows: QuerySet[M], family: str = "family__name") -> QuerySet[M]:
        """Filter the rows to this actor's project and families."""
        rows = rows.filter(project=self.project)
        return rows if self.families is None else rows.filter(**{f"{family}__in": self.families})
