"""Splits a coding agent's messages into the user's requests, and gives each its receipt."""

from dataclasses import dataclass, field

from memoryreview.ingest.formats.conversations.messages import INTERRUPTED
from memoryreview.lib.text.cleaning import squash
from memoryreview.lib.text.conversation import Message, Turn, turns
from memoryreview.schemas.transcripts import HookRecall


@dataclass
class Request:
    # Empty if the agent went on by itself after it had stopped.
    prompt: str = ""
    messages: list[Message] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    receipt: str | None = None

    @property
    def is_interrupted(self) -> bool:
        return any(turn.speaker == "system" and turn.text.startswith(INTERRUPTED) for turn in self.turns)

    @property
    def is_answered(self) -> bool:
        return any(turn.speaker == "assistant" for turn in self.turns)

    @property
    def is_running(self) -> bool:
        """Whether the agent is between two steps. What the user types then is part of this request."""
        last = next((turn for turn in reversed(self.turns) if turn.speaker != "system"), None)
        in_step = last is not None and last.kind == "result" and bool(last.call_id)
        return in_step and not self.is_interrupted


def split_requests(messages: list[Message]) -> list[Request]:
    """Return the requests that the agent worked on. Local commands, such as /clear, are left out."""
    requests = [Request()]
    for message in messages:
        new = turns([message])
        prompt = "\n".join(turn.text for turn in new if turn.speaker == "user")
        if prompt and not requests[-1].is_running:
            requests.append(Request(prompt))
        requests[-1].messages.append(message)
        requests[-1].turns += new
    return [request for request in requests if request.is_answered]


def add_receipts(requests: list[Request], recalls: list[HookRecall]) -> None:
    """Pair requests and recalls by their prompts, newest first."""
    unpaired = [recall for recall in recalls if recall.prompt is not None]
    for_session = next((recall for recall in reversed(recalls) if recall.prompt is None), None)
    for request in reversed(requests):
        typed = squash(request.prompt)
        recall = next((each for each in reversed(unpaired) if squash(each.prompt or "") == typed), None)
        if recall is None and typed and request is requests[-1] and unpaired:
            # The transcript may word a prompt differently, as when it holds a picture.
            recall = unpaired[-1]
        if recall:
            unpaired.remove(recall)
        if found := recall or for_session:
            request.receipt = found.receipt
