"""Finds an episode's tool errors, and gives each the signature that groups it with others."""

import re
from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import BaseModel

from memoryreview.learning.patterns.corrections import ruled_out_part
from memoryreview.learning.patterns.masking import MaskedLine, Span, mask
from memoryreview.learning.patterns.recoveries import Recovery, find_recovery
from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.terms import terms
from memoryreview.lib.text.tool_calls import Scalar, ToolCall
from memoryreview.models import Episode, Occurrence

_MAX_SIGNATURES, _MAX_KNOWN_VALUES = 50, 200


class ErrorDetails(BaseModel):
    """What an occurrence of a tool error keeps in its `details`."""

    # The values in the occurrence's text.
    spans: tuple[Span, ...]
    result_step: int
    # How many calls in the episode met this error.
    calls: int
    in_shell: bool
    # The word after a shell program, as in "git push", if it is a plain one.
    subcommand: str | None = None
    recovery: Recovery | None

    @classmethod
    def of(cls, occurrence: Occurrence) -> Self:
        return cls.model_validate(occurrence.details)


# A coding agent reports it as the tool's error when its user declines or interrupts a call.
_DECLINED = re.compile(
    r"\W*(?:the user doesn't want to|request interrupted|aborted by user|operation cancelled)", re.IGNORECASE
)


def find_tool_errors(
    episode: Episode, calls: list[ToolCall], corrections: Sequence[Occurrence] = ()
) -> Iterator[tuple[str, str, Occurrence]]:
    """Yield the signature, the tool and an unsaved occurrence for each distinct error."""
    by_signature: dict[str, list[tuple[int, MaskedLine]]] = {}
    for position, call in enumerate(calls):
        if call.error and not _DECLINED.match(call.error) and len(by_signature) < _MAX_SIGNATURES:
            line = mask(call.error, _known_values(episode, call))
            words = [terms(part) for part in line.fixed_parts]
            signature = digest([call.failing_tool, bool(call.command), words])[:32]
            by_signature.setdefault(signature, []).append((position, line))
    for signature, found in by_signature.items():
        # The first call is where it went wrong. The last is the one that differs least from the fix.
        (position, line), (last, _) = found[0], found[-1]
        first = calls[position]
        recovery = find_recovery(calls[last], calls[last + 1 :], episode.turns)
        if recovery and _was_objected_to(recovery, episode, corrections):
            recovery = None
        details = ErrorDetails(
            spans=line.spans,
            result_step=first.result_step,
            calls=len(found),
            in_shell=first.command is not None,
            subcommand=first.subcommand,
            recovery=recovery,
        )
        occurrence = Occurrence(
            step=first.step,
            recovery_step=recovery.step if recovery else None,
            text=line.text,
            details=details.model_dump(mode="json"),
        )
        yield signature, first.failing_tool, occurrence


def _known_values(episode: Episode, call: ToolCall) -> list[str]:
    """Return the values that an error may repeat. A command's words count only if it quotes them."""
    arguments: list[Scalar] = [value for values in call.arguments.values() for value in values]
    if call.command:
        quoted = re.findall(r"""['"`‘“](\w+)""", call.error or "")
        arguments = [word for word in call.command.split()[1:] if word in quoted]
    return [value for value in (episode.subject, *arguments[:_MAX_KNOWN_VALUES]) if isinstance(value, str)]


def _was_objected_to(recovery: Recovery, episode: Episode, corrections: Sequence[Occurrence]) -> bool:
    """Return whether the user's next turn corrects the agent, or feedback rules out what it changed."""
    later = enumerate(episode.turns[recovery.step :], recovery.step)
    reply = next((step for step, turn in later if turn.speaker == "user"), -1)
    changed = {term for each in recovery.changes for term in terms(f"{each.path} {each.after}")}
    return any(
        each.step == reply if each.step else not changed.isdisjoint(terms(ruled_out_part(each.text)))
        for each in corrections
    )
