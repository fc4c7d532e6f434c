"""Findings as the proposal page shows them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from memoryreview.client.credentials import find_credentials
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks.base import Check
from memoryreview.evidence.checks.findings import Stored, examine
from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Content, Episode, Proposal
from memoryreview.vocabulary import Severity

Spans = dict[str, list[tuple[int, int]]]
# A check's name, a severity and a message.
_Gist = tuple[str, str, str]
_MIN_BATCH = 3


@dataclass(frozen=True)
class FindingRow:
    check: Check
    finding: Stored

    @property
    def is_duplicate(self) -> bool:
        return self.check.name == "duplicate" and bool(self.finding["memory"])

    @property
    def is_conflict(self) -> bool:
        return self.check.name == "conflict" and bool(self.finding["memory"])

    @property
    def key(self) -> str:
        """A digest of the suggested fix, so that a button still means the same fix if findings change."""
        return digest(self.finding["mend"])[:16]


def finding_rows(findings: list[Stored] | None) -> list[FindingRow]:
    return [FindingRow(CHECKS[finding["check"]], finding) for finding in findings or ()]


@dataclass(frozen=True)
class SharedFinding:
    """A finding that a list states once, instead of on each proposal of a batch."""

    finding: Stored
    count: int
    # The listed proposals of one kind that one author filed in one family.
    batch: list[Proposal]


@dataclass(frozen=True)
class ListedFindings:
    shared: list[SharedFinding]
    # What is left to show on each row, by proposal id.
    own: dict[str, list[Stored]]


def listed_findings(proposals: Iterable[Proposal]) -> ListedFindings:
    """Separate what holds for a whole batch from what sets one proposal apart. Only the display changes."""
    batches = defaultdict(list)
    for proposal in proposals:
        batches[proposal.family_id, proposal.actor, proposal.current.kind].append(proposal)
    listed = ListedFindings([], {})
    for batch in batches.values():
        shared = _shared_in(batch)
        listed.shared.extend(shared.values())
        for proposal in batch:
            listed.own[proposal.pk] = [
                each for each in proposal.findings or () if _gist(each, proposal) not in shared
            ]
    return listed


def _shared_in(batch: list[Proposal]) -> dict[_Gist | None, SharedFinding]:
    """A warning is shared only if every proposal has it, or a reader could not tell which ones do."""
    holders = defaultdict(list)
    for proposal in batch:
        for gist, finding in {_gist(each, proposal): each for each in proposal.findings or ()}.items():
            holders[gist].append(finding)
    shared: dict[_Gist | None, SharedFinding] = {}
    for gist, (first, *others) in holders.items():
        count = 1 + len(others)
        enough = 2 * count > len(batch) if first["severity"] == Severity.INFO else count == len(batch)
        if gist and enough and count >= _MIN_BATCH:
            shared[gist] = SharedFinding(first | {"message": gist[2]}, count, batch)
    return shared


def _gist(finding: Stored, proposal: Proposal) -> _Gist | None:
    """Return what equal findings have in common, or None if this one belongs on its own row."""
    if finding["severity"] == Severity.BLOCK or finding["memory"] or finding["proposal"]:
        return None
    if finding["severity"] == Severity.INFO and not finding["spans"]:
        return finding["check"], finding["severity"], CHECKS[finding["check"]].summary
    whole_text = {"field": "text", "start": 0, "end": len(proposal.current.text or "")}
    if finding["spans"] not in ([], [whole_text]):
        return None
    return finding["check"], finding["severity"], finding["message"]


def fix_for(proposal: Proposal, draft: RevisionDraft, key: str) -> dict[str, Any]:
    """Return the suggested fix with this key, recomputed if the draft has been edited."""
    chosen = next(
        (
            each.finding
            for each in finding_rows(proposal.findings)
            if each.finding["mend"] and each.key == key
        ),
        None,
    )
    if chosen is None:
        raise Conflict("The findings have changed since you opened this page. Look at them again.")
    if draft == RevisionDraft.of(proposal.current):
        return dict(chosen["mend"])
    again = examine(proposal.family, proposal.subject, proposal.op, draft, proposal)
    fixes = [each["mend"] for each in again if each["check"] == chosen["check"] and each["mend"]]
    if not fixes:
        raise Invalid("That fix is not needed for what you have typed.")
    return dict(max(fixes, key=lambda fix: fix["label"] == chosen["mend"]["label"]))


def flagged_spans(findings: list[Stored] | None) -> Spans:
    spans = defaultdict(list)
    for finding in findings or ():
        for span in finding["spans"] if finding["severity"] != Severity.INFO else ():
            spans[span["field"]].append((span["start"], span["end"]))
    return spans


def flagged_sources(findings: list[Stored] | None) -> list[tuple[str, str, str]]:
    """Return (episode id, check title, severity) for each source that a check warns about or blocks."""
    raised = [each for each in finding_rows(findings) if each.finding["severity"] != Severity.INFO]
    return list(
        {(pk, e.check.title, e.finding["severity"]): 0 for e in raised for pk in e.finding["episodes"]}
    )


def sources_with_credentials(content: Content) -> list[Episode]:
    """Return the sources that hold a credential, so that a reviewer can look for any that recall misses."""
    episodes = Episode.objects.filter(pk__in=[source.episode_id for source in content.sources])
    return [
        episode
        for episode in episodes.only("key", "task", "feedback", "messages").iterator(chunk_size=10)
        if any(
            find_credentials(text or "")
            for text in (episode.task, episode.feedback, *(t.text for t in episode.turns))
        )
    ]
