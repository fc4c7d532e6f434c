"""Proposes a packed memory: as a new one, or as a change to the copy that this project has."""

from typing import Any

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.recorder import record_stand_in
from memoryreview.core.proposals.create_proposal import Filed
from memoryreview.lib.errors import Conflict
from memoryreview.models import Memory, Promotion
from memoryreview.review.propose import follow_up, submit, take_back
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.promotions import Parcel
from memoryreview.schemas.proposals import ProposalIn, Wording
from memoryreview.vocabulary import EVERY_FAMILY, Op, Origin, State, Status


def receive(parcel: Parcel, *, actor: Actor) -> Filed:
    actor.require(REVIEWERS)
    with write(actor) as log:
        change = _change(parcel, actor)
        waiting = Promotion.objects.filter(
            project=actor.project, identity=parcel.identity, proposal__state=State.PENDING
        )
        for earlier in actor.scope(waiting, "proposal__family__name"):
            take_back(log, earlier.proposal)
        record = parcel.record
        rationale = f"Promoted from the project {record.project}, where it is version {record.version}."
        fields = {"family": parcel.family, "subject": parcel.subject, "rationale": rationale}
        filed = submit(log, ProposalIn.read(change | fields | {"sources": _record_sources(log, parcel)}))
        if not filed.created:
            raise Conflict(
                f"You have proposed the same in {actor.project.name} already, as {filed.proposal.pk}."
            )
        entry = log.event("proposal.promoted", filed.proposal.pk, filed.proposal.family)
        entry.save(
            Promotion(
                proposal=filed.proposal, identity=parcel.identity, record=record.model_dump(mode="json")
            )
        )
    follow_up([filed.proposal])
    return filed


def copy_of(identity: str, actor: Actor) -> Memory | None:
    """Return this project's copy of a memory, or the original if it was written here."""
    arrivals = Promotion.objects.filter(
        project=actor.project, identity=identity, proposal__memory__isnull=False
    )
    ids = [*arrivals.order_by("-seq").values_list("proposal__memory", flat=True), identity]
    found = actor.scope(Memory.objects.all()).in_bulk(ids)
    return next((found[pk] for pk in ids if pk in found and not found[pk].current.erased), None)


def _change(parcel: Parcel, actor: Actor) -> dict[str, Any]:
    """Return the proposal's op, targets and wording."""
    own, merged = _served([parcel.identity], actor), _served(parcel.merges, actor)
    targets = [{"memory": each.pk, "version": each.current.number} for each in own or merged]
    if parcel.record.status == Status.RETIRED:
        if not own:
            raise Conflict(f"It is retired, and {actor.project.name} serves no copy of it to retire.")
        return {"op": Op.RETIRE, "targets": targets}
    wording = {name: getattr(parcel.wording, name) for name in Wording.model_fields}
    if own and own[0].current.content.wording() == wording:
        raise Conflict(f"{actor.project.name} has these very words already.")
    op = Op.ADD if not targets else Op.UPDATE if len(targets) == 1 else Op.MERGE
    return wording | {"op": op, "targets": targets}


def _served(identities: list[str], actor: Actor) -> list[Memory]:
    copies = (copy_of(identity, actor) for identity in identities)
    return [each for each in copies if each and each.current.status != Status.RETIRED]


def _record_sources(log: Log, parcel: Parcel) -> list[dict[str, Any]]:
    """Copies are placeholders, so that they count in none of this project's figures, and are never served."""
    record = parcel.record
    note = {
        "family": parcel.learnt_in if parcel.family == EVERY_FAMILY else parcel.family,
        "subject": parcel.subject,
        "task": f"Version {record.version} of {record.memory}, in the project {record.project}",
    }

    def stand_in(body: dict[str, Any]) -> str:
        return record_stand_in(log, EpisodeIn.read(body | {"origin": Origin.PROMOTED}))

    copies = [
        each.model_dump() | {"episode": stand_in(each.episode.model_dump(exclude={"key", "receipt"}))}
        for each in parcel.sources
    ]
    return copies or [{"episode": stand_in(note)}]
