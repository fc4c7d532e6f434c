"""What every format's reader produces."""

from dataclasses import dataclass

from memoryreview.lib.errors import Refusal
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn
from memoryreview.schemas.fields import AnyText, FilledText, Name, OptionalText
from memoryreview.schemas.proposals import ProposalIn, Wording
from memoryreview.schemas.replays import CaseIn


class EpisodeWithFeedback(EpisodeIn):
    """As first recorded, so that it is recognised in a later export, and what was learnt since."""

    later_feedback: list[FeedbackIn]


class StoreEntry(Wording):
    """One memory in someone else's store."""

    text: FilledText
    # The store's own id for it, if a later copy will have the same one.
    key: Name | None = None
    subject: Name | None = None
    rationale: OptionalText = None
    # For the reviewer: "playbook.txt, line 12", and the entry as the file has it.
    place: AnyText
    raw: AnyText | None = None


@dataclass(frozen=True)
class Store:
    """One whole copy of a memory store. What only an earlier copy had is proposed for retirement."""

    name: str
    format: str
    family: str
    entries: tuple[StoreEntry, ...]


@dataclass(frozen=True)
class LeftOut:
    """Something in the file that is not imported. The summary adds up equal reasons."""

    # A plural: "progress lines", "spans that are no part of a conversation".
    what: str
    count: int = 1


Body = EpisodeIn | ProposalIn | CaseIn | Store


@dataclass(frozen=True)
class Record:
    # For messages: "runs.jsonl, line 12".
    place: str
    body: Body | LeftOut | Refusal
    # The episode's key is another system's id, whose content can grow. Other content is then a new episode.
    foreign_key: bool = False
