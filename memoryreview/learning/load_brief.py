"""Reads from the database all that a step is shown, within the family's `context_tokens`."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Max
from django.utils import timezone

from memoryreview.learning.strategies.base import Brief, Known, Line, Shown
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Consolidation, Episode, Proposal, Source
from memoryreview.recall.budget import pack
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.examples import shorten
from memoryreview.recall.index import Index
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.vocabulary import SERVES_TEXT, Op, State

_MEMORY_SHARE = 0.4
_OTHERS, _OTHER_TOKENS = 8, 50
# No episode is cut to less, even if a large batch then passes the budget.
_LEAST_TOKENS = 60


@dataclass(frozen=True)
class Briefing:
    brief: Brief
    versions: list[str]
    # The ids of everything whose words are in it.
    holds: list[str]


def brief_for(run: Consolidation, episode_ids: list[str]) -> Briefing:
    """It reads the recall index, so it must not follow a write of versions in its transaction."""
    family, budget = run.family, run.family.policy.context_tokens
    found = (
        Episode.objects.defer("search_text", "metadata")
        .prefetch_related("later_feedback")
        .in_bulk(episode_ids)
    )
    episodes = [found[pk] for pk in episode_ids]
    entries, left_out = _memories(
        run, " ".join((each.task or "")[:500] for each in episodes), budget * _MEMORY_SHARE
    )
    pending, rejected = (list(_others(run, state)) for state in (State.PENDING, State.REJECTED))
    spent = sum(entry.tokens for entry in entries) + _OTHER_TOKENS * (len(pending) + len(rejected)) // 2
    brief = Brief(
        family=family.name,
        description=family.policy.description,
        subject=run.subject,
        forced=run.mode == "force",
        now=timezone.now(),
        episodes=tuple(_fitted(episodes, budget - spent)),
        memories=tuple(_known(entries)),
        memories_left_out=left_out,
        pending=tuple(_short(each.current.text) for each in pending),
        rejected=tuple(
            (_short(each.current.text), _short(each.decision.reason if each.decision else None))
            for each in rejected
        ),
    )
    versions = [entry.version_id for entry in entries]
    others = [pk for each in (*pending, *rejected) for pk in (each.pk, each.current_id)]
    return Briefing(brief, versions, [*episode_ids, *versions, *others])


def _memories(run: Consolidation, query: str, tokens: float) -> tuple[list[IndexEntry], int]:
    """The closest that fit, each whole, from the run's own shelf alone."""
    with open_indexes(run.project_id, run.family.name, run.subject, None) as shelves:
        index: Index = shelves[run.subject is not None].index
        worded = {entry.id for entry in index if entry.status in SERVES_TEXT}
        packed = pack(
            index,
            [],
            query=query,
            subject=run.subject,
            limit=100,
            budget_tokens=tokens,
            at=timezone.now(),
            only=worded,
        )
    return sorted(packed.memories, key=lambda entry: entry.born), len(worded) - len(packed.memories)


def _known(entries: list[IndexEntry]) -> Iterator[Known]:
    sources = Source.objects.filter(version__in=[entry.version_id for entry in entries]).order_by()
    newest = dict(sources.values_list("version").annotate(Max("episode__occurred_at")))
    for number, entry in enumerate(entries, 1):
        at = entry.created_at or timezone.now()
        yield Known(entry.id, f"M{number}", entry.version, entry.content, at, newest[entry.version_id])


def _others(run: Consolidation, state: State) -> Iterator[Proposal]:
    alike = run.family.proposals.filter(subject=run.subject, state=state, current__text__isnull=False)
    yield from alike.exclude(op=Op.RETIRE).select_related("current", "decision").order_by("-seq")[:_OTHERS]


def _short(text: str | None) -> str:
    return clip(" ".join((text or "").split()), _OTHER_TOKENS)


def _fitted(episodes: list[Episode], tokens: int) -> Iterator[Shown]:
    """Short episodes stay whole, and the long ones share the rest equally."""
    whole = [_steps(episode) for episode in episodes]
    share = max(
        fair_share([sum(estimate_tokens(step) + 1 for step in steps) for steps in whole], tokens),
        _LEAST_TOKENS,
    )
    for number, (episode, steps) in enumerate(zip(episodes, whole, strict=True), 1):
        kept = shorten(steps, share)
        lines = tuple(_line(f"{number}.{n}", episode, step) for n, step in enumerate(kept, 1))
        yield Shown(
            episode.pk,
            str(number),
            episode.latest_outcome,
            episode.latest("score"),
            episode.occurred_at,
            episode.task_digest,
            lines,
            kept != steps,
            tuple(episode.turns),
        )


def _steps(episode: Episode) -> list[str]:
    """The system prompt is left out: it holds the memory of that day, which is no evidence."""
    turns = [turn for turn in episode.turns if turn.speaker != "system" and turn.kind != "thinking"]
    opens_with_task = episode.origin or (turns and turns[0].text == episode.task)
    said = [] if opens_with_task else [("task", episode.task or "")]
    for turn in turns:
        action = {"call": f"calls {turn.tool}", "result": f"{turn.tool or 'tool'} returns"}.get(turn.kind)
        said.append((action or turn.speaker, turn.text))
    said += [("correct answer", as_text(episode.expected)), ("feedback", episode.latest("feedback") or "")]
    spelt = ((" ".join(speaker.replace(":", " ").split()), " ".join(text.split())) for speaker, text in said)
    return [f"{speaker}: {text}" for speaker, text in spelt if text] or ["task: (empty)"]


def _line(line_id: str, episode: Episode, step: str) -> Line:
    speaker, colon, text = step.partition(": ")
    # The mark for steps left out cannot be cited.
    return Line(line_id, episode.pk, speaker, text) if colon else Line("", episode.pk, "", step)
