from typing import Any

from ninja import Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.erasure import eraser, inventory, leftovers
from memoryreview.ops import backups
from memoryreview.schemas.erasures import ErasureIn

router = Router(tags=["Erasure"])


class ItemOut(BaseModel):
    action: inventory.Fate = Field(description="A flagged or kept item stays, and may hold the text.")
    kind: str
    id: str = Field(description="For a version, revision, comment or reason: its memory's or proposal's.")
    number: int | None = Field(description="Of a version or a revision.")


class ErasureOut(BaseModel):
    found: bool = Field(description="False if nothing is stored under that name.")
    message: str | None
    plan: str = Field(description="Send it as `seen`, to erase only the lessons that a dry run listed.")
    items: list[ItemOut]
    episodes: int
    memories: int
    versions: int
    proposals: int
    revisions: int
    quotes: int
    comments: int
    reasons: int
    cases: int
    notes: int
    uploads: int
    traces: int = Field(description="Live traces that were not yet episodes.")
    prompts: int
    diagnoses: int
    runs: int
    retired: int = Field(description="Memories that stop being served.")
    withdrawn: int = Field(description="Waiting proposals that are withdrawn.")
    flagged: int = Field(description="Memories and proposals that stay, with some evidence gone.")
    backups: int = Field(description="Automatic backups in the data folder, which a fresh one replaces.")
    files_pending: bool = Field(description="The files are not yet cleaned. The worker will retry.")


@router.post("/erasures", response=ErasureOut, auth=auth.admins)
def erase(request: Request, body: ErasureIn) -> dict[str, Any]:
    """Permanently erase a subject, episode, memory or proposal. The audit log keeps who and when."""
    replaced = len(backups.automatic())
    done = (eraser.preview if body.dry_run else eraser.erase)(body, actor=request.auth)
    return done.plan.counts() | {
        "found": not done.plan.empty,
        "message": done.message,
        "plan": done.plan.mark,
        "items": [vars(item) for item in done.items],
        "backups": 0 if done.plan.empty else replaced,
        "files_pending": leftovers.scrub_pending(),
    }
