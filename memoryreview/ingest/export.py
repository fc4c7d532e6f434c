"""Exports a project as a native file for another instance, as Markdown, or as a memory folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeVar

import pydantic_core
from django.db.models import Model, Q, QuerySet

from memoryreview.client import memory_folder
from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.families import get_family
from memoryreview.ingest.round_trips import Counterparts
from memoryreview.models import Case, Episode, Source, Version
from memoryreview.models.queries import unexpired
from memoryreview.vocabulary import SERVES_TEXT, Status

M = TypeVar("M", bound=Model)

_CONDITIONS = {"applies_when": "Applies when", "not_when": "Not when", "invalid_if": "Invalid if"}
_FEEDBACK_FIELDS = ("outcome", "score", "feedback", "evidence")
_CHUNK_SIZE = 50


@dataclass
class Export:
    actor: Actor
    # Empty for every family.
    families: Sequence[str] = ()
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.actor.require(PEOPLE)
        for name in self.families:
            get_family(name, actor=self.actor)

    def native(self, what: str) -> Iterator[bytes]:
        """Yield the lines of a native file.

        `what` is "memory" (with the episodes it cites), "episodes" (with the cases) or "all".
        """
        cited = Q(pk__in=Source.objects.filter(version__in=self._served_versions()).values("episode"))
        own = Q(pk__in=self._in_families(Episode.objects.all()).values("pk"))
        wanted = {"memory": cited, "episodes": own, "all": cited | own}[what]
        episodes = self.actor.scope(Episode.objects.filter(wanted, erased_seq=None)).defer("search_text")
        for episode in _streamed(episodes.select_related("family").prefetch_related("later_feedback")):
            yield self._line("episode", _episode(episode))
        for case in (
            _streamed(self._in_families(Case.objects.filter(removed=False, step=None)))
            if what != "memory"
            else ()
        ):
            names = ("key", "subject", "task", "messages", "tools", "metadata", "expected", "tags", "guard")
            yield self._line(
                "case", {"family": case.family.name} | {name: getattr(case, name) for name in names}
            )
        counterparts = Counterparts(self.actor)
        for version in _streamed(self._served_versions()) if what != "episodes" else ():
            if sources := self._sources(version):
                yield self._line(
                    "proposal", _proposal(version, counterparts.key_for(version)) | {"sources": sources}
                )
            else:
                self.counts["unsourced"] += 1

    def folder(self, subject: str | None) -> dict[str, str]:
        """Return a memory folder's files by name.

        An agent reads the whole folder, so other subjects' memories are left out.
        """
        versions = self._versions_with_text(Q(memory__subject=None) | Q(memory__subject=subject))
        return memory_folder.render([_folder_entry(version) for version in versions])

    def _versions_with_text(self, wanted: Q) -> Iterator[Version]:
        versions = self._served_versions().filter(wanted, status__in=SERVES_TEXT)
        for version in versions.order_by("memory__family__name", "memory__seq").iterator(_CHUNK_SIZE):
            self.counts["memory"] += 1
            yield version

    def markdown(self) -> Iterator[bytes]:
        for family, versions in groupby(
            self._versions_with_text(Q()), key=lambda version: version.memory.family.name
        ):
            yield f"# {family}\n\n".encode()
            yield from (_section(version).encode() for version in versions)

    def _served_versions(self) -> QuerySet[Version]:
        versions = Version.objects.filter(unexpired(), current_of__isnull=False).exclude(
            status=Status.RETIRED
        )
        return self._in_families(versions, "memory__family")

    def _in_families(self, rows: QuerySet[M], family: str = "family") -> QuerySet[M]:
        rows = self.actor.scope(rows, f"{family}__name").select_related(family)
        return rows.filter(**{f"{family}__name__in": self.families}) if self.families else rows

    def _sources(self, version: Version) -> list[dict[str, Any]]:
        live = version.sources.filter(episode__erased_seq=None)
        rows = live.values_list("episode", "episode__key", "stance", "quote")
        return [{"episode": key or pk, "stance": stance, "quote": quote} for pk, key, stance, quote in rows]

    def _line(self, kind: str, fields: dict[str, Any]) -> bytes:
        self.counts[kind] += 1
        present = {name: value for name, value in fields.items() if value is not None}
        return pydantic_core.to_json({"type": kind} | present) + b"\n"


def _streamed(rows: QuerySet[M]) -> Iterator[M]:
    return rows.order_by("seq", "pk").iterator(_CHUNK_SIZE)


def _episode(episode: Episode) -> dict[str, Any]:
    """Serialize an episode.

    One with no key uses its id, so that proposals can cite it. The receipt is dropped, because it is valid
    only on this instance.
    """
    names = ("subject", "session", "task", "messages", "expected", "occurred_at", "metadata", "origin")
    later = [{name: getattr(row, name) for name in _FEEDBACK_FIELDS} for row in episode.later_feedback.all()]
    return (
        {"key": episode.label, "family": episode.family.name}
        | {name: getattr(episode, name) for name in (*names, *_FEEDBACK_FIELDS)}
        | {"tools": episode.tools, "later_feedback": later[::-1] or None}
    )


def _proposal(version: Version, key: str) -> dict[str, Any]:
    memory = version.memory
    served = (
        "only its episodes were served" if version.status == Status.EPISODES else f"it was {version.status}"
    )
    return version.content_with([]).wording() | {
        "key": key,
        "family": memory.family.name,
        "subject": memory.subject,
        "rationale": f"Exported from another memoryreview, where {served}.",
    }


def _folder_entry(version: Version) -> memory_folder.FolderEntry:
    fields = {name: getattr(version, name) for name in ("text", "kind", "path", *_CONDITIONS)}
    return memory_folder.FolderEntry(
        version.memory_id, unverified=version.status == Status.TENTATIVE, **fields
    )


def _section(version: Version) -> str:
    """Format a memory as Markdown. The text is quoted, so its own headings cannot start a new section."""
    notes = [version.kind, f"confidence {version.confidence:g}"]
    notes += ["unverified"] if version.status == Status.TENTATIVE else []
    notes += [f"about {' '.join(subject.split())}"] if (subject := version.memory.subject) else []
    conditions = (
        f"\n**{label}:** {value}" for name, label in _CONDITIONS.items() if (value := getattr(version, name))
    )
    quoted = "".join(
        f"> {line}".rstrip() + "\n" for line in "\n".join([version.text or "", *conditions]).splitlines()
    )
    return f"## {version.memory_id}, version {version.number}\n\n{', '.join(notes)}\n\n{quoted}\n"
