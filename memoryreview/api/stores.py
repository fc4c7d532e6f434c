from datetime import datetime
from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Items
from memoryreview.ingest.adopt_store import adopt, visible_stores
from memoryreview.lib.text.cleaning import clean
from memoryreview.schemas.decisions import AdoptionIn

router = Router(tags=["Imported stores"])


class StoreOut(IdOut):
    family: str
    name: str
    format: str
    imported_at: datetime
    waiting: int


class AdoptionOut(BaseModel):
    adopted: int
    left: dict[str, str] = Field(description="Each proposal that stays in the queue, with the reason.")


@router.get("/stores", response=Items[StoreOut], auth=auth.people)
def list_stores(request: Request) -> dict[str, Any]:
    """List the imported memory stores."""
    stores = visible_stores(actor=request.auth)
    return {
        "items": [
            {name: getattr(each, name) for name in StoreOut.model_fields} | {"family": each.family.name}
            for each in stores
        ]
    }


@router.post("/stores/{id}/adopt", response=AdoptionOut, auth=auth.reviewers)
def adopt_store(request: Request, id: str, body: AdoptionIn) -> dict[str, Any]:
    """Approve up to 1,000 of a store's pending entries, deriving any missing condition from the text."""
    adoption = adopt(clean(id), body, actor=request.auth)
    return {"adopted": len(adoption.decisions), "left": adoption.left}
