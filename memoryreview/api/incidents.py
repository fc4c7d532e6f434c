"""Routes for investigating an incident: explain, diff, blame, blast radius, rollback and undo."""

from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from memoryreview.api import auth
from memoryreview.api.auth import Request
from memoryreview.api.memories import (
    DecisionOut,
    MemoryOut,
    VersionOut,
    serialize_decision,
    serialize_memory,
    serialize_version,
)
from memoryreview.api.paging import Items, Listing, paginate
from memoryreview.core.audit.queries import moment
from memoryreview.core.episodes.queries import live_episode
from memoryreview.core.families import get_family
from memoryreview.core.memories import blast_radius as reach
from memoryreview.core.memories.blame import Ancestry
from memoryreview.core.memories.queries import get_version
from memoryreview.core.memories.snapshots import differences
from memoryreview.models import Episode
from memoryreview.models.queries import where
from memoryreview.recall.served_memory import memory_served_to
from memoryreview.review.undo import roll_back, undo
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.schemas.filters import ReachFilter, Span, VersionLookup
from memoryreview.vocabulary import Outcome

router = Router(tags=["Incidents"])


class KnowledgeOut(Items[VersionOut]):
    inferred: bool = Field(description="With no valid receipt, this is the memory current at the time.")
    omitted: int
    examples: list[str] = Field(description="The episodes that it was given as examples, unreviewed.")
    conversations: list[str] = Field(description="The episodes in its digest.")
    notes: list[str] = Field(description="Its session notes. They are deleted when the session ends.")
    unnamed: int = Field(description="How many more of those three did not fit in the receipt.")


class DifferenceOut(BaseModel):
    memory: str
    change: Literal["added", "changed", "removed"]
    before: MemoryOut | None
    after: MemoryOut | None


class DiffOut(Items[DifferenceOut]):
    seq: int = Field(description="The family's last change. A rollback names it.")


class BlamedOut(BaseModel):
    field: str
    first_line: int
    lines: list[str]
    memory: str
    version: int
    decision: DecisionOut
    episodes: list[str]


class ServedOut(BaseModel):
    id: str
    key: str | None
    outcome: Outcome


class DescendantOut(BaseModel):
    memory: str
    version: int
    generation: int


class ReachOut(Listing[ServedOut]):
    episodes: int
    successes: int
    failures: int
    descendants: list[DescendantOut]


@router.get("/episodes/{id}/memory", response=KnowledgeOut, auth=auth.people)
def explain_episode(request: Request, id: str) -> dict[str, Any]:
    """List the memory versions that an episode was served, each with its decision."""
    known = memory_served_to(live_episode(id, actor=request.auth), actor=request.auth)
    seen = [version for version in known.versions if request.auth.can_access(version.memory.family.name)]
    items = [serialize_version(version, request.auth) for version in seen]
    return {"items": items, "inferred": known.inferred, "omitted": known.omitted, **vars(known.extras)}


@router.get("/families/{name}/diff", response=DiffOut, auth=auth.people)
def diff_family(request: Request, name: str, span: Query[Span]) -> dict[str, Any]:
    """Compare a family's memory at two points. From now to an earlier point, it previews a rollback."""
    actor = request.auth
    actor.require_family(name)
    family = get_family(name, actor=actor)
    end = family.changed_seq if span.end is None else moment(span.end, actor=actor).seq
    items = [
        {
            "memory": each.memory.pk,
            "change": each.change,
            "before": each.before and serialize_memory(each.before, actor),
            "after": each.after and serialize_memory(each.after, actor),
        }
        for each in differences(family, moment(span.start, actor=actor).seq, end)
    ]
    return {"items": items, "seq": family.changed_seq}


@router.post("/families/{name}/rollback", response=DecisionOut, auth=auth.reviewers)
def roll_back_family(request: Request, name: str, body: RollbackIn) -> dict[str, Any]:
    """Roll a family's memory back to an earlier point, in one decision. 409 if it changed after `seq`."""
    request.auth.require_family(name)
    return serialize_decision(roll_back(name, body, actor=request.auth))


@router.post("/decisions/{id}/undo", response=DecisionOut, auth=auth.reviewers)
def undo_decision(request: Request, id: str) -> dict[str, Any]:
    """Undo a decision. 409 if a version that it made has since been replaced."""
    return serialize_decision(undo(id, actor=request.auth))


@router.get("/memories/{id}/blame", response=Items[BlamedOut], auth=auth.people)
def blame_memory(request: Request, id: str, wanted: Query[VersionLookup]) -> dict[str, Any]:
    """Show which version introduced each run of a memory's lines, following merges."""
    return {
        "items": [
            {name: getattr(run, name) for name in ("field", "first_line", "lines", "episodes")}
            | {"memory": run.version.memory_id, "version": run.version.number}
            | {"decision": serialize_decision(run.version.decision)}
            for run in Ancestry().blame(get_version(id, wanted.version, actor=request.auth))
        ]
    }


@router.get("/memories/{id}/reach", response=ReachOut, auth=auth.people)
def blast_radius(request: Request, id: str, wanted: Query[ReachFilter]) -> dict[str, Any]:
    """List the episodes that were served a version, newest first, and the memories learnt from them."""
    version = get_version(id, wanted.version, actor=request.auth)
    served = request.auth.scope(reach.served_episodes(version))
    descendants = [
        {"memory": each.memory.pk, "version": each.memory.current.number, "generation": each.generation}
        for each in reach.descendants([version])
        if request.auth.can_access(each.memory.family.name)
    ]
    shown = where(served.defer(*Episode.bulky), latest_outcome=wanted.outcome)
    return (
        paginate(shown, wanted, _serialize_served, by="-seq")
        | reach.outcomes(served)
        | {"descendants": descendants}
    )


def _serialize_served(episode: Episode) -> dict[str, Any]:
    return {"id": episode.pk, "key": episode.key, "outcome": episode.latest_outcome}
