"""Finds a number, name, negation, exception or condition that a rewrite drops, and offers to restore it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from django.utils.text import get_text_list

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix, Target
from memoryreview.evidence.checks.compare.losses import Loss, ParsedContent, Rewrite
from memoryreview.evidence.checks.compare.reading import Passage, gaps
from memoryreview.lib.limits import TEXT_BYTES
from memoryreview.models.content import Content
from memoryreview.vocabulary import Severity

_MAX_LOSSES = 20


def _run(context: CheckContext) -> Iterator[Finding]:
    new = ParsedContent(context.content)
    merged = frozenset(key for target in context.targets for key in ParsedContent(target.content).bag)
    for target in context.targets:
        inherited = merged - ParsedContent(target.content).bag.keys()
        reported: set[str] = set()
        for version, content in ((target.version, target.content), *reversed(target.earlier)):
            rewrite = Rewrite(ParsedContent(content), new, inherited)
            losses = islice(rewrite.losses(), _MAX_LOSSES)
            if fresh := list({loss.quote: loss for loss in losses if loss.quote not in reported}.values()):
                yield _finding(target, version, fresh, _suggest_fix(context.content, rewrite, fresh))
                # Older versions mostly repeat the same loss. Any others show once this one is fixed.
                break


def _finding(target: Target, version: int, losses: list[Loss], fix: SuggestedFix | None) -> Finding:
    named = [f"the {loss.kind} {loss.quote}" for loss in losses[:3]]
    listed = ", ".join(named) + " and more" if len(losses) > 3 else str(get_text_list([*named], "and"))
    return Finding(
        Severity.WARN,
        f"It drops {listed}, which version {version} had, and nothing as specific was found in its place.",
        spans=tuple(dict.fromkeys(span for loss in losses if (span := _span(loss)))),
        memory=(target.memory, version),
        fix=fix,
    )


def _span(loss: Loss) -> Span | None:
    """Return the words that replaced the lost ones, or else the sentence that they are missing from."""
    if not loss.successor:
        return None
    place = _locate(loss, loss.successor)
    start, end = (
        place[0] if place and place[0][0] < place[0][1] else (loss.successor.start, loss.successor.end)
    )
    words = loss.successor.source[start:end]
    if not words.strip(" ,.，。"):
        return loss.successor.span(loss.field)
    return Span(loss.field, start + len(words) - len(words.lstrip()), start + len(words.rstrip()))


def _locate(loss: Loss, successor: Passage) -> tuple[tuple[int, int], tuple[int, int]] | None:
    """Return the range between the same two neighbouring words, in the new sentence and in the old."""
    if loss.kind not in ("number", "name", "detail"):
        return None
    gap = next(
        (g for g in gaps(loss.sentence, successor) if g.words[0].start <= loss.start < g.words[-1].end), None
    )
    if gap is None or loss.end > gap.words[-1].end:
        return None
    kept = [None, *(word for word in successor.words if word.key in loss.sentence.bag), None]
    wanted = (gap.before and gap.before.key, gap.after and gap.after.key)
    for before, after in zip(kept, kept[1:], strict=False):  # noqa: RUF007
        if (before and before.key, after and after.key) == wanted:
            old = (
                gap.before.end if gap.before else loss.sentence.start,
                gap.after.start if gap.after else loss.sentence.end,
            )
            return (before.end if before else successor.start, after.start if after else successor.end), old
    return None


def _suggest_fix(content: Content, rewrite: Rewrite, losses: list[Loss]) -> SuggestedFix | None:
    names = dict.fromkeys(loss.field for loss in losses)
    edits = {
        n: _restored(
            getattr(content, n) or "", rewrite.rewritten(n), [loss for loss in losses if loss.field == n]
        )
        for n in names
    }
    if any(len(text.encode(errors="replace")) > TEXT_BYTES for text in edits.values()):
        return None
    return SuggestedFix(
        f"Restore the {losses[0].kind}" if len(losses) == 1 else "Restore what was lost", edits
    )


def _restored(text: str, rewritten: Iterable[tuple[Passage, Passage | None]], losses: list[Loss]) -> str:
    """Return the text with each sentence restored that lost something or was removed."""
    patches: dict[Passage, tuple[int, int, str]] = {}
    missing = []
    for sentence, successor in rewritten:
        lost = [loss for loss in losses if loss.sentence == sentence]
        if successor is None or successor in patches:
            missing.append(sentence.text)
        elif lost:
            patches[successor] = _patch(sentence, successor, lost)
    for start, end, words in sorted(patches.values(), reverse=True):
        text = text[:start] + words + text[end:]
    joint = " " if "\n" not in text and text.endswith((".", "。")) else "\n"
    return joint.join(part for part in (text, *missing) if part)


def _patch(sentence: Passage, successor: Passage, lost: list[Loss]) -> tuple[int, int, str]:
    """Restore only the lost words if the rest of the sentence is unchanged, and otherwise all of it."""
    if len(lost) == 1 and (place := _locate(lost[0], successor)):
        (start, end), old = place
        if all(word.key in sentence.bag for word in successor.words if not start <= word.start < end):
            return start, end, sentence.source[slice(*old)]
    return successor.start, successor.end, sentence.text


CHECK = Check(
    name="lost-condition",
    title="Lost condition",
    summary="It seems to drop a number, name, negation, exception or condition that an earlier version had.",
    why="A rule without its limits is applied where it is wrong, and later rewrites cannot bring them back.",
    run=_run,
)
