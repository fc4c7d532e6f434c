from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.episodes import IdOut
from memoryreview.api.paging import Listing, parse_cursor
from memoryreview.core.families import get_family
from memoryreview.learning.patterns import queries
from memoryreview.schemas.consolidations import PatternPatch
from memoryreview.schemas.filters import PatternFilter
from memoryreview.vocabulary import PatternKind

router = Router(tags=["Patterns"])


class RateOut(BaseModel):
    episodes: int
    out_of: int = Field(description="The episodes that used its tool or a shell, or else all episodes.")


class PatternOut(IdOut):
    kind: PatternKind
    tool: str | None
    summary: str
    fix: str | None = Field(description="How the agent recovered or, for a diagnosis, the model's advice.")
    muted: bool
    episodes: int
    tasks: int
    subjects: int
    successes: int
    failures: int
    recovered: int
    examples: list[str] = Field(description="The ids of a few of its episodes.")
    rate: RateOut
    trend: Literal["rising", "falling", "steady"] | None
    proposal: str | None = Field(description="The newest proposal that answers it.")
    memory: str | None = Field(description="The served memory that answers it.")
    before: RateOut | None = Field(description="Its rate before that memory was approved.")
    since: RateOut | None = Field(description="For a diagnosis, null while newer failures await theirs.")


@router.get("/families/{name}/patterns", response=Listing[PatternOut], auth=auth.people)
def list_patterns(request: Request, name: str, wanted: Query[PatternFilter]) -> dict[str, Any]:
    """List what keeps going wrong in a family, the largest pattern first."""
    request.auth.require_family(name)
    family, start = get_family(name, actor=request.auth), parse_cursor(wanted) or 0
    end = start + wanted.limit
    found = list(queries.largest_first(family, muted=wanted.muted)[start : end + 1])
    items = map(queries.serialize_pattern, queries.report_on(family, found[: wanted.limit]))
    return {"items": list(items), "next": f"c{end}" if len(found) > wanted.limit else None}


@router.patch("/patterns/{id}", response=PatternOut, auth=auth.reviewers)
def mute_pattern(request: Request, id: str, body: PatternPatch) -> dict[str, Any]:
    """Mute or unmute a pattern. A muted one is hidden from lists, and no lesson is drafted for it."""
    pattern = queries.set_muted(id, body.muted, actor=request.auth)
    return queries.serialize_pattern(*queries.report_on(pattern.family, [pattern]))
