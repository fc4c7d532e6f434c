"""Turns a drafted lesson into a proposal that cites the exact steps of its evidence."""

from dataclasses import dataclass
from typing import Any

from django.template.defaultfilters import pluralize

from memoryreview.core.audit.log import Log
from memoryreview.core.episodes.quotes import quote_steps
from memoryreview.learning.failures.evidence import Evidence, NoLesson
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.budget import clip
from memoryreview.models import Episode, Occurrence, Pattern, Proposal, Version
from memoryreview.review.propose import submit
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import Op, PatternKind

_FOUND_BY: dict[str, str] = {
    PatternKind.TOOL_ERROR: "a tool error",
    PatternKind.CORRECTION: "a correction",
    PatternKind.DIAGNOSIS: "a mistake that a model diagnosed",
}


@dataclass(frozen=True)
class Lesson:
    text: str
    applies_when: str
    confidence: float
    not_when: str | None = None
    # The served version that this is an edit of, if any.
    replaces: Version | None = None
    # For the rationale: how the wording did on the steps that it cites.
    tried: str = ""

    @property
    def prose(self) -> str:
        return "\n".join(filter(None, [self.text, self.applies_when, self.not_when]))


def load_episodes(evidence: Evidence) -> dict[str, Episode]:
    episodes = Episode.objects.defer("search_text").prefetch_related("later_feedback")
    return episodes.in_bulk([each.episode_id for each in evidence.examples])


def build_proposal(
    lesson: Lesson, evidence: Evidence, episodes: dict[str, Episode], *, family: str, method: str
) -> ProposalIn:
    """`method` is a sentence for the rationale, which says how the lesson was written."""
    pattern = evidence.pattern
    size = f"{pattern.episodes:,} episode{pluralize(pattern.episodes)}"
    tasks = f"{pattern.tasks:,} task{pluralize(pattern.tasks)}"
    rationale = [f"It answers {_FOUND_BY[pattern.kind]}, found in {size} on {tasks}.", method, lesson.tried]
    fields: dict[str, Any] = {
        "family": family,
        "subject": evidence.subject,
        "text": lesson.text,
        "applies_when": lesson.applies_when,
        "confidence": lesson.confidence,
        "sources": [_source(each, episodes[each.episode_id]) for each in evidence.examples],
    } | ({"not_when": lesson.not_when} if lesson.not_when else {})
    if target := lesson.replaces:
        fields |= {"op": Op.UPDATE, "targets": [{"memory": target.memory_id, "version": target.number}]}
        rationale.append("It edits the memory that was meant to prevent this.")
    try:
        return ProposalIn.read(fields | {"rationale": " ".join(filter(None, rationale))})
    except Refusal as refusal:
        raise NoLesson(f"Its lesson is not valid. {refusal}") from refusal


def _source(occurrence: Occurrence, episode: Episode) -> dict[str, str]:
    """Quote the occurrence's steps or, if it is a correction that came as feedback, that."""
    is_feedback = occurrence.step is None and not occurrence.details
    return {
        "episode": episode.pk,
        "quote": occurrence.text if is_feedback else quote_steps(episode, occurrence.steps),
    }


def file_lesson(log: Log, pattern: Pattern, data: ProposalIn) -> Proposal:
    """File the proposal and link it to the pattern, or raise `NoLesson`."""
    # Later feedback can empty a pattern, which deletes it.
    if not Pattern.objects.filter(pk=pattern.pk).exists():
        raise NoLesson("It no longer exists.")
    try:
        filed = submit(log, data, even_decided=True)
    except Refusal as refusal:
        raise NoLesson(f"Its lesson was not filed. {refusal}") from refusal
    pattern.proposals.add(filed.proposal)
    if not filed.created:
        raise NoLesson(f"The same lesson was proposed before, and is {filed.proposal.state}.")
    return filed.proposal


def explain(pattern: Pattern, reason: Exception) -> str:
    tool = f"{pattern.tool}: " if pattern.tool else ""
    return f"{tool}“{clip(pattern.summary, 40)}” has no new lesson. {reason}"
