import re
import unicodedata
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from memoryreview.lib.text.cleaning import clean_name
from memoryreview.schemas.base import Input, fault
from memoryreview.schemas.fields import Name, PathName
from memoryreview.vocabulary import PERSON_ROLES, Role


def account_name(name: str) -> str:
    """Normalise a user name as Django does, which folds more characters than other names' NFC."""
    return unicodedata.normalize("NFKC", clean_name(name))


def _username(name: str) -> str:
    name = account_name(name)
    if not re.fullmatch(r"[\w.@+-]{1,150}", name):
        raise fault("Use at most 150 letters, digits and . @ + - _ with no spaces.")
    return name


class ProjectIn(Input):
    name: PathName


class MemberIn(Input):
    name: Annotated[Name, AfterValidator(_username)]
    role: Literal["viewer", "reviewer", "admin"]


class TokenIn(Input):
    role: Role
    name: Name | None = None
    user: Name | None = None
    families: list[PathName] = []

    @model_validator(mode="after")
    def _people_are_named(self) -> Self:
        if self.role in PERSON_ROLES and not self.user:
            raise fault(f"A token with the role {self.role} belongs to a person: name one.", field="user")
        if self.role not in PERSON_ROLES and self.user:
            raise fault(f"A token with the role {self.role} is for a program, not a person.", field="user")
        return self
