"""Puts together what a log holds in pieces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from memoryreview.ingest.formats.conversations.drafts import EpisodeDraft, Found
from memoryreview.ingest.formats.conversations.exchanges import SESSIONS, TIMES, Exchange
from memoryreview.ingest.formats.conversations.messages import in_lower_case
from memoryreview.ingest.formats.conversations.values import as_word, first_of, if_unique, picked
from memoryreview.ingest.records import LeftOut
from memoryreview.lib.text.conversation import Message, Turn, turns

# How many conversations may take turns in a log and still be followed.
_OPEN_CONVERSATIONS = 50


@dataclass
class LooseMessages:
    """Messages that are logged one by one."""

    drafts: list[EpisodeDraft] = field(default_factory=list)
    _open: dict[str, EpisodeDraft] = field(default_factory=dict)

    def add(self, place: str, message: Message) -> None:
        message = in_lower_case(message)
        session = as_word(first_of(message, *SESSIONS))
        if session not in self._open or (not session and _starts_again(self._open[session], message)):
            self._open[session] = EpisodeDraft(
                place, message, [], id=if_unique(session), fields={"session": session}
            )
            self.drafts.append(self._open[session])
        draft = self._open[session]
        draft.messages.append(message)
        draft.time = draft.time or first_of(message, *TIMES)
        draft.metadata |= picked(message, "model")


def _starts_again(draft: EpisodeDraft, message: Message) -> bool:
    """With no ids to go by, only the opening system prompt shows where the next conversation begins."""
    is_prompt = message.get("role") in ("system", "developer")
    return is_prompt and picked(message, "role", "content") == picked(draft.messages[0], "role", "content")


@dataclass
class Batch:
    """Pairs the requests of a batch with its results, which may come in any order."""

    waiting: dict[str, Exchange] = field(default_factory=dict)

    def add(self, half: Exchange) -> Iterator[Exchange]:
        other = self.waiting.pop(half.batch_id, None)
        if other and bool(other.request) != bool(half.request):
            asking, answering = (other, half) if other.request else (half, other)
            yield replace(asking, record=asking.record | answering.record, response=answering.response)
            return
        self.waiting[half.batch_id] = half
        yield from [other] if other else []


@dataclass
class Calls:
    """Each call in a conversation repeats those before it. Only the last is an episode."""

    _open: list[tuple[list[Turn], EpisodeDraft]] = field(default_factory=list)

    def add(self, draft: EpisodeDraft) -> Iterable[Found]:
        if earlier := self._take_previous(draft):
            draft.messages = earlier.messages + draft.messages
        said = turns(draft.messages)
        if repeated := earlier or self._take_repeated(draft, said):
            draft.time = repeated.time or draft.time
            yield LeftOut("calls that a later call of the same conversation holds in full")
        self._open.append((said, draft))
        if len(self._open) > _OPEN_CONVERSATIONS:
            yield self._open.pop(0)[1]

    def rest(self) -> list[EpisodeDraft]:
        return [draft for _, draft in self._open]

    def _take_previous(self, draft: EpisodeDraft) -> EpisodeDraft | None:
        """The Responses API can name the call before, in place of repeating it."""
        previous = draft.metadata.get("previous_response_id")
        for position, (_, earlier) in enumerate(self._open if previous else []):
            if earlier.metadata.get("response_id") == previous and earlier.fields == draft.fields:
                return self._open.pop(position)[1]
        return None

    def _take_repeated(self, draft: EpisodeDraft, said: list[Turn]) -> EpisodeDraft | None:
        for position, (before, earlier) in enumerate(self._open):
            # Equal fields, so that no outcome is lost and no two people's conversations are taken for one.
            if len(before) < len(said) and said[: len(before)] == before and earlier.fields == draft.fields:
                return self._open.pop(position)[1]
        return None
