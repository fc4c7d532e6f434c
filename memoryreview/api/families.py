from typing import Any

from ninja import Query, Router
from pydantic import Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Listing, paginate
from memoryreview.core import families
from memoryreview.models import Family
from memoryreview.schemas.families import FamilyName, Policy, PolicyPatch
from memoryreview.schemas.fields import LARGEST_NUMBER
from memoryreview.schemas.filters import Filter, Page

router = Router(tags=["Families"])


class FamilyOut(Policy):
    name: str
    seq: int = Field(description="The last change to this policy.")


class Seen(Filter):
    seen: int | None = Field(
        None, ge=0, le=LARGEST_NUMBER, description="The `seq` that you saw. 409 if it has changed."
    )


def serialize_family(family: Any) -> dict[str, Any]:
    return {"name": family.name, "seq": family.policy_seq, **family.settings}


@router.get("/families", response=Listing[FamilyOut], auth=auth.people)
def list_families(request: Request, wanted: Query[Page]) -> dict[str, Any]:
    """List families with their policies, oldest first."""
    return paginate(
        families.with_policy_seq(families.visible_families(actor=request.auth)),
        wanted,
        serialize_family,
        by="seq",
    )


@router.patch("/families/{name}", response=FamilyOut, auth=auth.admins)
def change_policy(request: Request, name: str, body: PolicyPatch, given: Query[Seen]) -> dict[str, Any]:
    """Change a family's policy, creating the family if it does not exist."""
    name = FamilyName.read({"name": name}).name
    family = families.change_policy(name, body, actor=request.auth, seen=given.seen)
    return serialize_family(families.with_policy_seq(Family.objects.all()).get(pk=family.pk))
