"""Validates all the records of an import, then saves them in batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.episodes.queries import ids_for
from memoryreview.core.episodes.recorder import Known, catch_up, key_taken, look_up, record_episodes
from memoryreview.core.memories.sources import unknown_source
from memoryreview.core.proposals.create_proposal import find_by_key, find_repeat, fingerprint
from memoryreview.core.proposals.revisions import resolve_targets
from memoryreview.evidence.replay import cases
from memoryreview.ingest import import_store
from memoryreview.ingest.import_store import entry_digest
from memoryreview.ingest.records import Body, EpisodeWithFeedback, LeftOut, Record, Store
from memoryreview.ingest.round_trips import Counterparts, as_first_recorded
from memoryreview.ingest.staging import Stage
from memoryreview.ingest.transcripts.record_requests import came_by_hook
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Episode, Project
from memoryreview.models.queries import large_page_cache
from memoryreview.review.propose import propose_all, withdraw
from memoryreview.schemas.accounts import ProjectIn
from memoryreview.schemas.episodes import EpisodeIn, TaskFamilyName
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.replays import CaseIn

ACTOR = "import"
MAX_ERRORS = 100
_CHECK_CHUNK_SIZE = 100
_PART = "shorter copies of stored episodes"


@dataclass
class Summary:
    episodes: int = 0
    proposals: int = 0
    cases: int = 0
    skipped: int = 0
    errors: list[str] = field(default_factory=list)
    # What the files held that is not imported, counted by kind.
    left_out: dict[str, int] = field(default_factory=dict)
    # Sentences for the user, such as that a store's copy may be partial.
    notes: list[str] = field(default_factory=list)
    # Pending proposals from an earlier copy of a store or export, which the new one changes or drops.
    withdrawn: int = 0
    # The ids of the imported memory stores.
    stores: list[str] = field(default_factory=list)
    # The first few families that gained real episodes, and so may have something to learn from.
    episode_families: list[str] = field(default_factory=list)

    def count(self, body: Body, *, new: bool) -> None:
        if not new:
            self.skipped += 1
        elif isinstance(body, EpisodeIn):
            self.episodes += 1
            if (
                not body.origin
                and body.family not in self.episode_families
                and len(self.episode_families) < 10
            ):
                self.episode_families.append(body.family)
        elif isinstance(body, CaseIn):
            self.cases += 1
        else:
            self.proposals += 1


def check(records: Iterable[Record], stage: Stage, *, actor: Actor) -> Summary:
    """Validate and stage the records. Return what saving them would add, or else only the errors."""
    summary, counterparts = Summary(), Counterparts(actor)
    for chunk in _chunks(records):
        restored = as_first_recorded(chunk, actor=actor)
        known = look_up(actor.project, [each.body for each in restored if isinstance(each.body, EpisodeIn)])
        for record in restored:
            try:
                if isinstance(record.body, ProposalIn):
                    _check_proposal(record.body, stage, counterparts, summary, actor)
                else:
                    _check_one(record, stage, known, summary, actor)
            except Refusal as refusal:
                summary.errors.append(f"{record.place}: {refusal}")
        if len(summary.errors) >= MAX_ERRORS:
            break
    return Summary(errors=summary.errors[:MAX_ERRORS]) if summary.errors else summary


def commit(stage: Stage, summary: Summary, *, actor: Actor, advance: Callable[[int], None]) -> None:
    """Save the staged records, and count them in `summary`.

    Each batch is its own transaction, so `summary` stays correct if a later one fails. Running an interrupted
    import again skips what was saved.
    """
    summary.skipped += stage.skipped
    counterparts = Counterparts(actor)
    with large_page_cache():
        for batch in stage.batches():
            if isinstance(batch[0], Store):
                _save_store(batch[0], summary, actor, advance)
                continue
            for body, created in zip(batch, _save(batch, actor), strict=True):
                summary.count(body, new=created)
                for outdated in (
                    counterparts.outdated_by(body) if created and isinstance(body, ProposalIn) else ()
                ):
                    withdraw(outdated, actor=actor)
                    summary.withdrawn += 1
            advance(len(batch))


def actor_for_check(project: str) -> Actor:
    """Return an actor for `check`. A missing project is not created: an unsaved one is used instead."""
    name = ProjectIn.read({"name": project}).name
    return Actor.system(Project.objects.filter(name=name).first() or Project(pk=0, name=name), ACTOR)


def _save_store(store: Store, summary: Summary, actor: Actor, advance: Callable[[int], None]) -> None:
    difference = import_store.compare(store, actor=actor, taken=set(summary.stores))
    # Count every expected proposal as skipped, then move each one that is really created.
    summary.skipped += difference.unchanged + difference.proposals
    summary.withdrawn += difference.withdrawals
    for store_id, created in import_store.save_changes(store, difference, actor=actor, advance=advance):
        summary.proposals, summary.skipped = summary.proposals + created, summary.skipped - created
        summary.stores += [] if store_id in summary.stores else [store_id]
    advance(max(len(store.entries) - len(difference.changed), 0))


def _save(batch: list[Body], actor: Actor) -> list[bool]:
    if episodes := [body for body in batch if isinstance(body, EpisodeIn)]:
        results = record_episodes(episodes, actor=actor)
        for episode, result in zip(episodes, results, strict=True):
            if isinstance(episode, EpisodeWithFeedback):
                catch_up(result.id, episode.later_feedback, actor=actor)
        return [result.created for result in results]
    if new_cases := [body for body in batch if isinstance(body, CaseIn)]:
        return [result.created for result in cases.add_cases(new_cases, actor=actor)]
    proposals = [body for body in batch if isinstance(body, ProposalIn)]
    return [filed.created for filed in propose_all(proposals, actor=actor, even_decided=True)]


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk = []
    for record in records:
        chunk.append(record)
        if len(chunk) == _CHECK_CHUNK_SIZE:
            yield chunk
            chunk = []
    yield chunk


def _check_one(record: Record, stage: Stage, known: Known, summary: Summary, actor: Actor) -> None:
    body = record.body
    if isinstance(body, Refusal):
        raise body
    if isinstance(body, EpisodeIn) and came_by_hook(body, actor=actor):
        body = LeftOut("sessions that hooks have recorded")
    if isinstance(body, LeftOut):
        summary.left_out[body.what] = summary.left_out.get(body.what, 0) + body.count
        return
    actor.require_family(body.family)
    if isinstance(body, EpisodeIn) and record.external_key and _key_clashes(body, stage, known):
        if _is_part_of_stored(body, actor):
            summary.left_out[_PART] = summary.left_out.get(_PART, 0) + 1
            return
        body = _with_new_key(body)
        known = look_up(actor.project, [body])
    if isinstance(body, EpisodeIn):
        summary.count(body, new=_episode_is_new(body, stage, known))
    elif isinstance(body, Store):
        _count_store(body, summary, actor)
    elif isinstance(body, CaseIn):
        actor.require(REVIEWERS)
        summary.count(body, new=_case_is_new(body, stage, actor))
    stage.add(body)


def _check_proposal(
    given: ProposalIn, stage: Stage, counterparts: Counterparts, summary: Summary, actor: Actor
) -> None:
    actor.require_family(given.family)
    if proposal := counterparts.resolve(given):
        summary.count(proposal, new=(new := _proposal_is_new(proposal, stage, actor)))
        summary.withdrawn += len(counterparts.outdated_by(proposal)) if new else 0
        stage.add(proposal)
    else:
        summary.skipped += 1
        stage.skipped += 1


def _key_clashes(episode: EpisodeIn, stage: Stage, known: Known) -> bool:
    is_known = episode.digest in known.id_by_digest or stage.has_seen("episode", episode.digest)
    return (
        bool(episode.key)
        and not is_known
        and (episode.key in known.keys or stage.has_seen("episode key", episode.key or ""))
    )


def _is_part_of_stored(episode: EpisodeIn, actor: Actor) -> bool:
    """Return whether the episode of this key has all of these messages, and more."""
    same_key = actor.scope(Episode.objects.filter(key=episode.key))
    stored = same_key.values_list("messages", flat=True).first() or []
    return len(stored) > len(episode.messages) > 0 and {*map(digest, episode.messages)} <= {
        *map(digest, stored)
    }


def _with_new_key(episode: EpisodeIn) -> EpisodeIn:
    """Give a new key to a transcript that has grown since its import. The earlier episode is kept."""
    fields = {name: getattr(episode, name) for name in episode.model_fields_set}
    return EpisodeIn.read(fields | {"key": f"{(episode.key or '')[:180]}~{episode.digest[:12]}"})


def _count_store(store: Store, summary: Summary, actor: Actor) -> None:
    TaskFamilyName.read({"family": store.family})
    difference = import_store.compare(store, actor=actor)
    summary.proposals += difference.proposals
    summary.skipped += difference.unchanged
    summary.withdrawn += difference.withdrawals
    if store.note and store.note not in summary.notes:
        summary.notes.append(store.note)
    if repeats := len(store.entries) - len(set(map(entry_digest, store.entries))):
        what = "entries that repeat another in their file"
        summary.left_out[what] = summary.left_out.get(what, 0) + repeats


def _episode_is_new(episode: EpisodeIn, stage: Stage, known: Known) -> bool:
    if episode.digest in known.id_by_digest or stage.has_seen("episode", episode.digest):
        return False
    if episode.key and (episode.key in known.keys or not stage.mark_seen("episode key", episode.key)):
        raise key_taken(episode.key)
    stage.mark_seen("episode", episode.digest)
    return True


def _case_is_new(case: CaseIn, stage: Stage, actor: Actor) -> bool:
    if stage.has_seen("case", case.digest) or cases.find_stored(actor.project, case):
        return False
    if case.key:
        if stage.has_seen("case key", f"{case.family}/{case.key}"):
            raise cases.key_taken(case)
        stage.mark_seen("case key", f"{case.family}/{case.key}")
    stage.mark_seen("case", case.digest)
    return True


def _proposal_is_new(proposal: ProposalIn, stage: Stage, actor: Actor) -> bool:
    if find_by_key(proposal, actor=actor, even_decided=True) or stage.has_seen(
        "proposal key", proposal.key or ""
    ):
        return False
    stored = ids_for((source.episode for source in proposal.sources), actor=actor)
    for position, source in enumerate(proposal.sources):
        if source.episode not in stored and not stage.has_seen("episode key", source.episode):
            raise unknown_source(source.episode, position)
    resolve_targets(proposal.targets, family=proposal.family, subject=proposal.subject, actor=actor)
    proposal_digest = fingerprint(proposal)
    if stage.has_seen("proposal", proposal_digest) or find_repeat(proposal, actor=actor, even_decided=True):
        return False
    stage.mark_seen("proposal", proposal_digest)
    if proposal.key:
        stage.mark_seen("proposal key", proposal.key)
    return True
