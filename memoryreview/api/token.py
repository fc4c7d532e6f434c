from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.vocabulary import Role

router = Router(tags=["Tokens"])


class TokenOut(BaseModel):
    project: str
    role: Role
    families: list[str] | None = Field(description="Null stands for every family.")


@router.get("/token", response=TokenOut, auth=auth.readers)
def describe_token(request: Request) -> dict[str, Any]:
    """Say what this token is for."""
    actor = request.auth
    return {
        "project": actor.project.name,
        "role": actor.role,
        "families": actor.families and sorted(actor.families),
    }
