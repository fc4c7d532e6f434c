"""Index entries: memories in the form that recall keeps in the process."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from sys import intern
from typing import Any

from django.db.models import QuerySet

from memoryreview.core.memories.changes import Change
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Citation, Content, Episode, Source
from memoryreview.models.content import WORDING
from memoryreview.models.prepared import prepared
from memoryreview.recall import sizes
from memoryreview.recall.examples import Example
from memoryreview.recall.prompt import memory_block
from memoryreview.vocabulary import EVERY_FAMILY, SERVES_TEXT, Outcome, Stance, Status

COLUMNS = (
    "pk",
    "memory",
    "number",
    "status",
    "verdict",
    "seq",
    "created_at",
    "memory__seq",
    "origin",
    *WORDING,
)
_VERSIONS_AT_A_TIME = 500
# A memory that does not exist yet will be the newest.
_NEWEST = 2**62


@dataclass(frozen=True, slots=True)
class IndexEntry:
    id: str
    version_id: str
    version: int
    status: str
    family: str
    subject: str | None
    content: Content
    verdict: str
    seq: int
    created_at: datetime | None
    # The `seq` of the memory's creation. It breaks ties, so that equal input gives equal output.
    born: int
    examples: tuple[Example, ...] = ()
    origin: str | None = None
    # The entry's text in a prompt, and its size in tokens.
    block: str = field(init=False)
    tokens: int = field(init=False)

    def __post_init__(self) -> None:
        block = memory_block(self.status, self.content, personal=self.subject is not None)
        object.__setattr__(self, "block", block)
        object.__setattr__(self, "tokens", estimate_tokens(block))

    @property
    def searched_text(self) -> str:
        if self.status in SERVES_TEXT:
            return searched_text(self.content.text, self.content.applies_when)
        return "\n".join(example.lines[0] for example in self.examples if example.lines)

    @property
    def nbytes(self) -> int:
        content = self.content
        texts = (self.block, content.text, content.applies_when, content.not_when, content.invalid_if)
        examples = sum(sizes.EXAMPLE + sizes.of_texts(*each.lines, each.only_for) for each in self.examples)
        cited = sizes.ROW * len(content.sources)
        return sizes.ENTRY + sizes.of_texts(*texts, content.path) + cited + examples

    def serialize(self) -> dict[str, Any]:
        """Return the memory as an agent sees it, with sources as ids only."""
        content = self.content
        return {
            "id": self.id,
            "version": self.version,
            "status": self.status,
            "family": self.family,
            "subject": self.subject,
            "kind": content.kind,
            "text": content.text,
            "applies_when": content.applies_when,
            "not_when": content.not_when,
            "invalid_if": content.invalid_if,
            "confidence": content.confidence,
            "expires_at": content.expires_at,
            "review_by": content.review_by,
            "path": content.path,
            "sources": [citation.episode_id for citation in content.sources],
            "verdict": self.verdict,
            "seq": self.seq,
            "created_at": self.created_at,
            "origin": self.origin,
            "erased": False,
        }


def searched_text(*texts: str | None) -> str:
    return "\n".join(filter(None, texts))


def load_entries(rows: Iterable[Sequence[Any]], family: str, subject: str | None) -> Iterator[IndexEntry]:
    """Build entries from rows of `COLUMNS`. Model instances would be too slow for a large family."""
    remaining = iter(rows)
    while chunk := list(islice(remaining, _VERSIONS_AT_A_TIME)):
        sources = _sources(tuple(row[0] for row in chunk))
        for pk, memory, number, status, verdict, seq, created_at, born, origin, *wording in chunk:
            content = Content(**dict(zip(WORDING, wording, strict=True)), sources=tuple(sources[pk]))
            examples = _examples(content, family, subject) if status == Status.EPISODES else ()
            identity = (memory, pk, number, intern(status), family, subject)
            yield IndexEntry(*identity, content, intern(verdict), seq, created_at, born, examples, origin)


def planned_entries(changes: Sequence[Change], family: str, subject: str | None) -> Iterator[IndexEntry]:
    """Yield the entries that unsaved changes would put in the index, for previews and replays."""
    for change in changes:
        memory, content = change.memory, change.content
        yield IndexEntry(
            id=memory.pk if memory else "",
            version_id="",
            version=memory.current.number + 1 if memory else 1,
            status=change.status,
            family=family,
            subject=subject,
            content=content,
            verdict=change.verdict,
            seq=0,
            created_at=None,
            born=memory.seq if memory else _NEWEST,
            examples=_examples(content, family, subject) if change.status == Status.EPISODES else (),
        )


def _sources(version_ids: tuple[str, ...]) -> dict[str, list[Citation]]:
    found = defaultdict(list)
    for version, episode, stance, shared, outcome in _source_rows(version_ids):
        found[version].append(Citation(episode, intern(stance), None, shared, outcome and intern(outcome)))
    return found


@prepared
def _source_rows(version_ids: Iterable[str]) -> QuerySet[Source, Any]:
    sources = Source.objects.filter(version__in=version_ids)
    return sources.values_list("version", "episode", "stance", "shared", "outcome")


def _examples(content: Content, family: str, subject: str | None) -> tuple[Example, ...]:
    """Load the supporting episodes that may be served, successes first.

    Another family's episode is never served. A subject's is served only to them, unless a reviewer shared it.
    """
    supporting = {source.episode_id: source for source in content.sources if source.stance == Stance.SUPPORTS}
    episodes = Episode.objects.filter(pk__in=supporting, erased_seq=None, origin=None).defer(
        "metadata", "search_text"
    )
    if family != EVERY_FAMILY:
        episodes = episodes.filter(family__name=family)
    examples = []
    for episode in episodes.order_by("seq").iterator(chunk_size=20):
        source = supporting[episode.pk]
        only_for = None if source.shared else episode.subject
        if subject is None or only_for in (None, subject):
            examples.append(Example.of(episode, source.outcome or Outcome.UNKNOWN, only_for))
    return tuple(sorted(examples, key=lambda example: example.outcome != Outcome.SUCCESS))
