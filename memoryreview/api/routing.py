from dataclasses import asdict
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.recall import routing
from memoryreview.schemas.recall import RouteIn

router = Router(tags=["Recall"])


class CandidateOut(BaseModel):
    family: str
    score: float = Field(description="From 0 to 1. It is not a probability.")


class RouteOut(BaseModel):
    family: str | None = Field(description="Null when none fits.")
    candidates: list[CandidateOut] = Field(description="The nearest few, best first, even when none fits.")


@router.post("/route", response=RouteOut, auth=auth.readers)
def route(request: Request, body: RouteIn) -> dict[str, Any]:
    """Suggests the family for a task, among those that the token reaches."""
    return asdict(routing.route(body, actor=request.auth))
