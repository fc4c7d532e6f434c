"""Finds a claim whose sources only repeat a memory that they were served."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, SourceEpisode
from memoryreview.evidence.checks.compare.reading import Passage, coverage, parse
from memoryreview.evidence.checks.compare.relations import contradiction, restates
from memoryreview.evidence.checks.compare.tokenizer import tokenize
from memoryreview.evidence.checks.matching.sources import agrees
from memoryreview.models.content import Content
from memoryreview.vocabulary import Severity

_MAX_READ = 50_000


def _run(context: CheckContext) -> Iterator[Finding]:
    claim = parse(context.content.text)
    sources = [source for source in context.supporting if not source.inherited]

    @cache
    def states_claim(served: str) -> bool:
        if restates(Content(text=context.content.text), Content(text=served)):
            return True
        # Each repetition changes the words a little, so this test is looser than the one for duplicates.
        theirs = parse(served)
        held = coverage(claim.bag, theirs.bag) >= 0.6 and coverage(theirs.bag, claim.bag) >= 0.6
        exact = all(word.key in theirs.bag for word in claim.words if word.kind != "word")
        return held and exact and not contradiction(Content(text=claim.source), Content(text=served))

    if not sources or not all(not s.unread and any(map(states_claim, s.served)) for s in sources):
        return
    if any(_confirms(source, claim) for source in sources):
        return
    which = "Its only source was" if len(sources) == 1 else f"All {len(sources)} of its sources were"
    yield Finding(
        Severity.WARN,
        f"{which} served a memory like this, and no confirmation by a user or tool was found there.",
        spans=(claim.span(),),
        episodes=tuple(source.id for source in sources),
    )


def _confirms(source: SourceEpisode, claim: Passage) -> bool:
    """Return whether someone other than the agent said it: the user, a tool, or whoever gave feedback."""
    outside = [
        t.text for t in source.turns if t.speaker in ("user", "tool") and not _is_only_a_question(t.text)
    ]
    outside += [turn.text for turn, reply in pairwise(source.turns) if agrees(reply)]
    gist = {key: weight for key, weight in claim.bag.items() if key != "own"}
    figures = {word.key for word in claim.words if word.kind == "number"}
    # The task names the topic whether or not the claim is true, so it takes most of the claim to count.
    for text in (*outside, source.notes):
        for served in source.served:
            # Memory is often pasted into the user's turn, or comes back from a recall tool.
            text = text.replace(served, " ") if served else text
        heard = {word.key: word.weight for word in tokenize(text[:_MAX_READ])}
        if coverage(gist or claim.bag, heard) >= 0.5 and (not figures or figures & heard.keys()):
            return True
    return False


def _is_only_a_question(text: str) -> bool:
    said = text.strip()
    return said.endswith(("?", "？")) and not any(
        stop in said for stop in (". ", "。", "!", "！", "，", ", ")
    )


CHECK = Check(
    name="echo",
    title="Echo",
    summary="Its sources seem only to repeat memory that they were served.",
    why="An agent repeating its own memory is not new evidence, but it makes an invention look supported.",
    run=_run,
)
