"""Patterns as the pages show them: a trend as bars, and a failed step beside the one that worked."""

from dataclasses import dataclass
from typing import Any

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString

from memoryreview.learning.patterns import scan
from memoryreview.learning.patterns.corrections import earlier_requests
from memoryreview.learning.patterns.queries import report_on
from memoryreview.learning.patterns.rates import Rate
from memoryreview.lib.text.diff import Piece, diff
from memoryreview.models import Episode, Family, Occurrence, Pattern
from memoryreview.vocabulary import PatternKind
from memoryreview.web.presenters.transcripts import format_arguments

_BAR_PITCH, _BAR_WIDTH, _BAR_HEIGHT, _BARS = 8, 6, 24, 12
_SHOWN_CHARACTERS, _SHOWN_MOVES = 1500, 5


def patterns_context(family: Family, patterns: list[Pattern]) -> dict[str, Any]:
    reports = report_on(family, patterns)
    return {
        "reports": [(each, _bars_path(each.bars)) for each in reports],
        "scanning": scan.is_behind(family.project),
    }


def _bars_path(bars: list[Rate]) -> str:
    """Return an SVG path with the bars at the right. It is empty if they are too few to show a trend."""
    highest = max((bar.share for bar in bars), default=0)
    if len(bars) < 2 or not highest:
        return ""
    return "".join(
        f"M{place * _BAR_PITCH} {_BAR_HEIGHT}h{_BAR_WIDTH}v-{max(bar.share / highest * _BAR_HEIGHT, 1):.1f}"
        f"h-{_BAR_WIDTH}z"
        for place, bar in enumerate(bars, _BARS - len(bars))
        if bar.out_of
    )


@dataclass(frozen=True)
class ShownOccurrence:
    occurrence: Occurrence
    episode: Episode
    # The step that went wrong and, if the agent recovered, the one that worked. Differences are marked.
    wrong: SafeString
    right: SafeString | None
    # The id of the episode that went wrong, if the correction came in the next request.
    corrected: str | None = None

    @property
    def anchor(self) -> str:
        return "" if self.occurrence.step is None else f"#step-{self.occurrence.step}"


def show_occurrence(occurrence: Occurrence) -> ShownOccurrence:
    episode = Episode.objects.defer("search_text", "metadata").get(pk=occurrence.episode_id)
    step, before = occurrence.step, None
    if occurrence.pattern.kind == PatternKind.CORRECTION:
        # What was corrected is the agent's last move before it.
        earlier = [n for n, turn in enumerate(episode.turns[:step]) if turn.speaker == "assistant"]
        step = earlier[-1] if earlier else None
        before = None if earlier or occurrence.step is None else _request_before(episode)
    wrong, right = (_step_text(episode, each) for each in (step, occurrence.recovery_step))
    # Its page needs no more of the episode than its title.
    episode.messages, episode.turns = None, []
    if before:
        return ShownOccurrence(occurrence, episode, escape(_last_moves(before)), None, before.pk)
    if not right:
        return ShownOccurrence(occurrence, episode, escape(wrong), None)
    changes = list(diff(wrong, right))
    return ShownOccurrence(occurrence, episode, _one_side(changes, "removed"), _one_side(changes, "added"))


def _request_before(episode: Episode) -> Episode | None:
    own = earlier_requests(episode).filter(family=episode.family_id, subject=episode.subject)
    return own.defer("search_text", "metadata").order_by("seq").last()


def _last_moves(episode: Episode) -> str:
    turns = enumerate(episode.turns)
    steps = [step for step, turn in turns if turn.speaker == "assistant" and turn.kind != "thinking"]
    return "\n\n".join(_step_text(episode, step) for step in steps[-_SHOWN_MOVES:])


def _step_text(episode: Episode, step: int | None) -> str:
    if step is None or step >= len(episode.turns):
        return ""
    turn = episode.turns[step]
    text = f"{turn.tool}\n{format_arguments(turn.text, in_full=True)}" if turn.kind == "call" else turn.text
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _one_side(changes: list[Piece], side: str) -> SafeString:
    tag = "del" if side == "removed" else "ins"
    parts = (
        (text if change == "same" else format_html(f"<{tag}>{{}}</{tag}>", text),)
        for change, text in changes
        if change in ("same", side)
    )
    return format_html_join("", "{}", parts)
