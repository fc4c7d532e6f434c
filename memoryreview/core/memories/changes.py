"""A planned change to one memory. A preview shows the same `Change` objects that a decision then writes."""

from dataclasses import dataclass, replace

from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Content, Episode, Memory, Version
from memoryreview.vocabulary import SERVES_TEXT, UNPROVEN, Kind, Status


@dataclass(frozen=True)
class Change:
    # None makes a new memory.
    memory: Memory | None
    status: str
    content: Content
    verdict: str = UNPROVEN
    # See the columns of the same names on `Version`.
    restores: int | None = None
    standing: int | None = None

    @property
    def serves_text(self) -> bool:
        return self.status in SERVES_TEXT


def retirement(memory: Memory) -> Change:
    return Change(memory, Status.RETIRED, memory.current.content)


def restoration(memory: Memory, earlier: Version | None) -> Change:
    """Return the change back to an earlier version. With none, the memory is retired."""
    if earlier is None:
        return replace(retirement(memory), restores=0)
    if earlier.erased:
        raise Conflict(f"Version {earlier.number} was erased, so it can never be restored.")
    return Change(memory, earlier.status, earlier.content, earlier.verdict, restores=earlier.number)


def as_tentative(content: Content) -> Content:
    return replace(content, confidence=None if content.confidence is None else content.confidence / 2)


def as_episodes(content: Content, shared: set[str]) -> Content:
    """Freeze each source's current outcome, and flag the `shared` ones as visible to every subject."""
    ids = [citation.episode_id for citation in content.sources]
    outcomes = dict(Episode.objects.filter(pk__in=ids).values_list("pk", "latest_outcome"))
    sources = (
        replace(citation, shared=citation.episode_id in shared, outcome=outcomes[citation.episode_id])
        for citation in content.sources
    )
    return replace(content, sources=tuple(sources))


def missing_fields(content: Content) -> dict[str, str]:
    """Return the fields that must be filled in before the text can be served, each with a message."""
    missing = {}
    if content.applies_when is None:
        missing["applies_when"] = "Say when this applies. Agents get no text without its condition."
    if content.confidence is None:
        missing["confidence"] = "Choose a confidence. Agents get no text without one."
    if content.kind == Kind.CONTEXT and content.expires_at is None:
        missing["expires_at"] = "Context is only true for now, so it needs an expiry."
    return missing


def require_evidence(change: Change) -> None:
    """Raise unless the change has a source episode and, if it serves text, the required fields."""
    if not change.content.sources:
        raise Invalid("Name at least one source episode.", field="sources")
    cited = Episode.objects.filter(pk__in=[source.episode_id for source in change.content.sources])
    if change.status != Status.RETIRED and not cited.filter(erased_seq=None).exists():
        raise Invalid("Every source episode has been erased or pruned. Add another.", field="sources")
    if change.serves_text and (missing := missing_fields(change.content)):
        (field, message), *others = missing.items()
        raise Invalid(message, field=field, others=others)
