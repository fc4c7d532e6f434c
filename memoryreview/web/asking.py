"""What an approval form must still ask for."""

from dataclasses import dataclass

from memoryreview.core.memories.changes import missing_fields
from memoryreview.core.proposals.suggest_conditions import suggest_conditions
from memoryreview.models import Content, Episode
from memoryreview.vocabulary import Stance
from memoryreview.web.forms import WordingForm
from memoryreview.web.labels import CONFIDENCES

_EPISODES_CONSULTED = 5


@dataclass(frozen=True)
class Questions:
    missing: list[str]
    suggestions: list[str]
    confidences = CONFIDENCES


def ask(form: WordingForm, content: Content, subject: str | None) -> Questions:
    """A missing condition is filled in with the first suggestion, which the page marks as such."""
    missing = list(missing_fields(content))
    if "applies_when" not in missing:
        return Questions(missing, [])
    ids = [source.episode_id for source in content.sources if source.stance == Stance.SUPPORTS]
    episodes = Episode.objects.filter(pk__in=ids[:_EPISODES_CONSULTED]).only("task", "origin").order_by("seq")
    suggestions = suggest_conditions(content.text or "", list(episodes), subject)
    if suggestions:
        form.suggest("applies_when", suggestions[0])
    return Questions(missing, suggestions)
