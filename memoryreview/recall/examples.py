"""Formats episodes as examples for a prompt, with credentials masked and long steps shortened."""

from dataclasses import dataclass

from memoryreview.client.credentials import mask_credentials
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.conversation import Turn, as_text
from memoryreview.models import Episode
from memoryreview.recall.prompt import as_data, example_block

# The limit for one example in any budget, which also bounds the size of the index.
_MAX_EXAMPLE_TOKENS = 8000
# A step cut shorter than this is useless, so whole steps are dropped from the middle instead.
_MIN_STEP_TOKENS = 40
_GAP = "[… {} steps left out …]"


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    outcome: str
    # If set, only this subject may be shown it.
    only_for: str | None
    lines: tuple[str, ...]
    tokens: int

    @classmethod
    def of(cls, episode: Episode, outcome: str, only_for: str | None) -> "Example":
        lines = tuple(
            shorten([as_data(mask_credentials(line)) for line in _lines(episode)], _MAX_EXAMPLE_TOKENS)
        )
        return cls(
            episode.pk, outcome, only_for, lines, _wrapper_tokens(outcome) + sum(map(_line_tokens, lines))
        )

    def text_within(self, tokens: int) -> str:
        """Return the text, shortened so that its whole block takes at most `tokens`."""
        return "\n".join(shorten(list(self.lines), tokens - _wrapper_tokens(self.outcome)))


def shorten(lines: list[str], tokens: int) -> list[str]:
    """Trim the longest steps first; if that is not enough, keep the start and the end."""
    if sum(map(_line_tokens, lines)) <= tokens:
        return lines
    kept = _drop_middle(lines, tokens)
    cap = fair_share([_line_tokens(line) for line in kept], tokens)
    return [short for line in kept if (short := clip(line, max(cap - 1, 0)))]


def _drop_middle(lines: list[str], tokens: int) -> list[str]:
    floors = [min(_line_tokens(line), _MIN_STEP_TOKENS) for line in lines]
    if sum(floors) <= tokens or len(lines) <= 2:
        return lines
    room = tokens - _line_tokens(_GAP.format(len(lines))) - floors[0] - floors[-1]
    start, end = 1, len(lines) - 1
    while start < end:
        # Keep two steps from the end for each one from the start, because the end holds the answer.
        from_start = start * 2 <= len(lines) - end
        room -= floors[start if from_start else end - 1]
        if room < 0:
            break
        start, end = (start + 1, end) if from_start else (start, end - 1)
    return [*lines[:start], _GAP.format(end - start), *lines[end:]]


def _lines(episode: Episode) -> list[str]:
    # System turns are left out, as the agent has its own. So is later feedback, which nobody reviewed.
    steps = [turn for turn in episode.turns if turn.speaker != "system" and turn.kind != "thinking"]
    opens_with_task = steps and steps[0].text == episode.task
    lines = [] if opens_with_task or not episode.task else [f"task: {episode.task}"]
    lines += map(step_line, steps)
    if episode.expected is not None:
        lines.append(f"correct answer: {as_text(episode.expected)}")
    if episode.feedback:
        lines.append(f"feedback: {episode.feedback}")
    return lines


def step_line(turn: Turn) -> str:
    if turn.kind == "call":
        return f"{turn.speaker} calls {turn.tool}: {turn.text}"
    return f"{turn.tool or turn.speaker}{' returns' if turn.kind == 'result' else ''}: {turn.text}"


def _line_tokens(line: str) -> int:
    return estimate_tokens(line) + 1


def _wrapper_tokens(outcome: str) -> int:
    return estimate_tokens(example_block(outcome, ""))
