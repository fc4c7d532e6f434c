"""The values that every format's reader yields."""

from dataclasses import dataclass

from memoryreview.lib.errors import Refusal
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn
from memoryreview.schemas.fields import AnyText, FilledText, Name, OptionalText
from memoryreview.schemas.proposals import ProposalIn, Wording
from memoryreview.schemas.replays import CaseIn


class EpisodeWithFeedback(EpisodeIn):
    """An episode as first recorded, so that its digest is unchanged, plus the feedback added since."""

    later_feedback: list[FeedbackIn]


class StoreEntry(Wording):
    """One memory in another system's store."""

    text: FilledText
    # The store's own id for it, if a later copy will have the same one.
    key: Name | None = None
    subject: Name | None = None
    rationale: OptionalText = None
    # Shown to the reviewer: where the entry is ("playbook.txt, line 12"), and its original text.
    place: AnyText
    raw: AnyText | None = None


@dataclass(frozen=True)
class Store:
    """A copy of a memory store.

    Entries that only an earlier copy had are proposed for retirement.
    """

    name: str
    format: str
    family: str
    entries: tuple[StoreEntry, ...]
    # False if entries may be missing from this copy. It then retires nothing.
    whole: bool = True
    # For the import's summary.
    note: str | None = None


@dataclass(frozen=True)
class LeftOut:
    """Something in the file that is not imported. The summary adds up the counts for each reason."""

    # A plural noun phrase, such as "progress lines".
    what: str
    count: int = 1


Body = EpisodeIn | ProposalIn | CaseIn | Store


@dataclass(frozen=True)
class Record:
    # The location for error messages, such as "runs.jsonl, line 12".
    place: str
    body: Body | LeftOut | Refusal
    # The key is another system's id. If it returns with other content, that is a new episode, not an error.
    external_key: bool = False
