"""What a decision form shows: the fields that are still missing, and a preview of what agents will get."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from memoryreview.core.memories.changes import Change, missing_fields
from memoryreview.core.proposals.suggest_conditions import suggest_conditions
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Content, Episode, Family
from memoryreview.recall import prompt
from memoryreview.recall.serve_memories import preview
from memoryreview.vocabulary import Stance, Status
from memoryreview.web.forms.editors import WordingForm
from memoryreview.web.labels import CONFIDENCES

_EPISODES_CONSULTED = 5


@dataclass(frozen=True)
class MissingFields:
    missing: list[str]
    suggestions: list[str]
    confidences = CONFIDENCES


def ask_for_missing_fields(form: WordingForm, content: Content, subject: str | None) -> MissingFields:
    """List the fields that approval needs, and prefill a missing condition with the first suggestion."""
    missing = list(missing_fields(content))
    if "applies_when" not in missing:
        return MissingFields(missing, [])
    ids = [source.episode_id for source in content.sources if source.stance == Stance.SUPPORTS]
    episodes = Episode.objects.filter(pk__in=ids[:_EPISODES_CONSULTED]).only("task", "origin").order_by("seq")
    suggestions = suggest_conditions(content.text or "", list(episodes), subject)
    if suggestions:
        form.suggest("applies_when", suggestions[0])
    return MissingFields(missing, suggestions)


@dataclass(frozen=True)
class Preview:
    text: str
    warning: str | None = None

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text)


def preview_of(changes: Sequence[Change], family: Family, subject: str | None) -> Preview:
    served = [change for change in changes if change.status != Status.RETIRED]
    text = "".join(_blocks(change, family, subject) for change in served)
    return Preview(text, next(filter(None, (_warning(change, family, subject) for change in served)), None))


def _blocks(change: Change, family: Family, subject: str | None) -> str:
    if change.serves_text:
        return prompt.memory_block(change.status, change.content, personal=subject is not None)
    episodes = preview([change], family, subject).episodes
    return "".join(prompt.example_block(episode["outcome"], episode["text"]) for episode in episodes)


def _warning(change: Change, family: Family, subject: str | None) -> str | None:
    expiry = change.content.expires_at
    if expiry and expiry <= timezone.now():
        return "Its expiry has passed, so agents will never get it."
    if preview([change], family, subject).prompt:
        return None
    if change.serves_text:
        budget = family.policy.budget_tokens
        return f"It can never fit this family's budget of {budget:,} tokens, so agents will not get it."
    return (
        "No episode would be served to everyone. Only supporting sources from this family are served, "
        "and a subject's only to that subject unless you clear it."
    )
