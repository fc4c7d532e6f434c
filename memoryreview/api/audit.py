from datetime import datetime
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.paging import Listing, paginate
from memoryreview.core.audit import queries
from memoryreview.schemas.filters import EventFilter

router = Router(tags=["Audit"])


class EventOut(BaseModel):
    seq: int
    at: datetime
    actor: str
    action: str
    target: str
    family: str | None
    data: dict[str, Any]
    hash: str


class CheckpointOut(BaseModel):
    project: str
    seq: int
    hash: str
    at: datetime | None


@router.get("/audit", response=Listing[EventOut], auth=auth.people)
def list_events(request: Request, wanted: Query[EventFilter]) -> dict[str, Any]:
    """List audit events, newest first."""
    return paginate(
        queries.find_events(wanted, actor=request.auth), wanted, queries.serialize_event, by="-seq"
    )


@router.get("/audit/checkpoint", response=CheckpointOut, auth=auth.people)
def get_checkpoint(request: Request) -> dict[str, Any]:
    """Get the audit log's latest hash, to store elsewhere for `memoryreview verify --checkpoint`."""
    return queries.checkpoint(request.auth.project)
