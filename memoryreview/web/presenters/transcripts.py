"""An episode laid out as a conversation."""

import json
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.utils.safestring import SafeString

from memoryreview.core.episodes.quotes import GAP
from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.models import Occurrence, Pattern
from memoryreview.web.tags import highlight

_OPENING_STEPS, _CLOSING_STEPS = 10, 6
_FOLD_CHARACTERS = 1200
_SHOWN_CHARACTERS = 30_000


@dataclass
class Passage:
    # The turn's position in the episode.
    position: int
    turn: Turn
    quote: re.Pattern[str] | None

    def __post_init__(self) -> None:
        self.match = self.quote.search(self.turn.text) if self.quote else None

    @property
    def cut(self) -> int:
        return max(len(self.turn.text) - _SHOWN_CHARACTERS, 0)

    @property
    def html(self) -> SafeString:
        if self.turn.kind == "call" and not self.match and not self.cut:
            return highlight(format_arguments(self.turn.text, in_full=True), [])
        # Of a huge message, show the part that is quoted.
        start = self.match.start() - 500 if self.match and self.match.end() > _SHOWN_CHARACTERS else 0
        start = max(start, 0)
        spans = [(self.match.start() - start, self.match.end() - start)] if self.match else []
        return highlight(
            "…" * bool(start) + self.turn.text[start + bool(start) : start + _SHOWN_CHARACTERS], spans
        )

    @property
    def gist(self) -> str:
        text = format_arguments(self.turn.text) if self.turn.kind == "call" else self.turn.text
        return " ".join(text[:400].split())


@dataclass
class Step:
    """One message, or a tool call with its result."""

    passages: list[Passage] = field(default_factory=list)
    # Steps that were left out just before this one.
    skipped: int = 0
    # The patterns that went wrong at this step.
    patterns: list[Pattern] = field(default_factory=list)

    @property
    def turn(self) -> Turn:
        return self.passages[0].turn

    @property
    def position(self) -> int:
        return self.passages[0].position

    @property
    def positions(self) -> str:
        """The positions of the call and its result, as the form for writing a lesson takes them."""
        return ",".join(str(passage.position) for passage in self.passages)

    @property
    def quoted(self) -> bool:
        return any(passage.match for passage in self.passages)

    @property
    def folded(self) -> bool:
        return (
            self.turn.kind != "speech"
            or self.turn.speaker == "system"
            or len(self.turn.text) > _FOLD_CHARACTERS
        )


def steps(turns: list[Turn], quote: str | None = None) -> list[Step]:
    """Pair each call with its result, and highlight the quote, which may span several steps."""
    parts = deque(
        re.compile(r"\s+".join(map(re.escape, part.split())), re.IGNORECASE)
        for part in (quote or "").split(GAP)
        if part.strip()
    )
    found: list[Step] = []
    unanswered: dict[str, Step] = {}
    for position, turn in enumerate(turns):
        step = unanswered.pop(turn.call_id, None) if turn.kind == "result" else None
        if step is None:
            found.append(step := Step())
        if turn.kind == "call":
            unanswered[turn.call_id] = step
        step.passages.append(passage := Passage(position, turn, parts[0] if parts else None))
        # Highlight only the first occurrence, which shows who said it. Later ones repeat it.
        if passage.match:
            parts.popleft()
    return found


def with_patterns(all_steps: list[Step], occurrences: list[Occurrence]) -> list[Step]:
    by_position = {step.position: step for step in all_steps}
    for each in occurrences:
        if each.step in by_position:
            by_position[each.step].patterns.append(each.pattern)
    return all_steps


def abridged(all_steps: list[Step]) -> Iterator[Step]:
    """Yield the first steps, the last steps and any quoted step."""
    if len(all_steps) <= _OPENING_STEPS + _CLOSING_STEPS + 4:
        yield from all_steps
        return
    skipped = 0
    for position, step in enumerate(all_steps):
        if step.quoted or not _OPENING_STEPS <= position < len(all_steps) - _CLOSING_STEPS:
            step.skipped, skipped = skipped, 0
            yield step
        else:
            skipped += 1


def format_arguments(text: str, *, in_full: bool = False) -> str:
    """`{"input": "Nick Park"}` reads better as `Nick Park`, and code with its line breaks."""
    try:
        arguments = json.loads(text) if len(text) < _SHOWN_CHARACTERS else None
    except (ValueError, RecursionError):
        return text
    if not isinstance(arguments, dict):
        return text
    if len(arguments) == 1 and not in_full:
        return clean(as_text(*arguments.values()))
    separator = "\n" if in_full else ", "
    # JSON can encode a lone surrogate, which is not valid in a UTF-8 page.
    return clean(separator.join(f"{name}: {as_text(value)}" for name, value in arguments.items()))
