from typing import Any

from ninja import Router, Status

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.proposals import ProposalOut, load_and_serialize_proposal
from memoryreview.review.promotion.pack import pack
from memoryreview.review.promotion.receive import receive
from memoryreview.schemas.promotions import PackIn, Parcel

router = Router(tags=["Promotion"])


@router.post("/memories/{id}/parcel", response=Parcel, auth=auth.reviewers)
def pack_memory(request: Request, id: str, body: PackIn) -> Parcel:
    """Pack a memory for `POST /promotions` in another project, on this server or another."""
    return pack(id, body, actor=request.auth)


@router.post("/promotions", response={201: ProposalOut}, auth=auth.reviewers)
def promote_memory(request: Request, body: Parcel) -> Status[Any]:
    """Propose a memory of another project. If this one has a copy, the proposal changes that copy."""
    return Status(
        201, load_and_serialize_proposal(receive(body, actor=request.auth).proposal.pk, request.auth)
    )
