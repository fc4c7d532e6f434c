"""Finds a rewrite that shrinks, loses entries, uses a placeholder, repeats itself or is cut off."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix, Target
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.losses import ParsedContent
from memoryreview.evidence.checks.compare.reading import Passage, align_sentences, coverage, parse
from memoryreview.evidence.checks.matching.patterns import load_phrases
from memoryreview.lib.text.terms import fold
from memoryreview.vocabulary import Op, Severity

_PLACEHOLDER = re.compile(
    r"""\b(?:rest|remainder|remaining|others?|previous(?:ly)?|prior|existing|earlier|original|everything\ else
            |all\ else|(?:entries|items|rules|steps)\ \d{1,4})\b[^.;\n]{0,50}?
        \b(?:unchanged|the\ same|as\ (?:before|above|is|they\ were)|omitted|preserved|retained|kept|truncated
            |not\ shown|unmodified|intact|(?:go|goes)\ here|still\ appl(?:y|ies))\b
    |\b(?:same\ as|see|as\ in)\ (?:the\ )?(?:before|above|(?:previous|earlier|last|prior)\ (?:version|list))\b
    |\b(?:omitted|truncated)\ for\ (?:brevity|length|space)|\b\d{1,4}\ more\ (?:entries|items|rules|steps)
    |(?<=[(\[<])[.…\ ]{0,5}(?:unchanged|no\ changes?|truncated|omitted|continued|\.\.\.|…
        |(?:rest\ of|remaining|previous|existing|insert)\ [a-z\ ]{0,30}
            (?:content|entries|items|rules|steps|text|list|here))(?=[.…\ ]{0,5}[)\]>])
    |(?:其余|其他|其它|剩余|剩下|以下|原有|之前|后续|此处|第\d{1,3})[^。；，\n]{0,12}?
        (?:不变|同上|同前|省略|从略|照旧|[与同和见](?:之前|上一?版本?|原来|原文)|(?<![策忽战])略(?!\w))
    |(?<=[（(【\[])(?:略|同上|同前|省略|不变)(?=[）)】\]])""",
    re.IGNORECASE | re.VERBOSE,
)
_PHRASES = load_phrases("collapse")
# "Other rules unchanged" speaks of the memory, but "other fields unchanged" of the task.
_PART_OF_A_TEXT = _PHRASES["part_of_a_text"]
_PLACEHOLDER_WORDS = _PHRASES["placeholder_words"]
_BRACKETED = re.compile(r"(?:^|[\n.。!！])[-*\d. ]{0,6}(?:[(\[（【]|<!--|\.\.\.|…)[^)\]）】\n]{0,12}\Z")
_DANGLING = re.compile(
    r"(?:\b(?:the|an|and|or|but|if|unless|because|when|than|of|must|should|your|their|such as)"
    r"|\b(?:customer|user|them|needs?|has|have|how|sure|order) to|\b(?-i:a)|[,(:，、：（]"
    r"|如果|并且|以及|或者|因为|但是|然后|必须|需要|应该|除非|[把将和])\Z",
    re.IGNORECASE,
)
_OPENING = re.compile(r"(?:^|[\n.;:!(\[。；：！（【])[-*\d. ]{0,6}(?:all )?(?:the )?\Z", re.IGNORECASE)
_PIECES = re.compile(r"[^\n.;!?。；！？]+")
_TOKENS = re.compile(r"[a-z0-9]+|[^\W\d_]", re.IGNORECASE)
_STOPS = tuple(".!?。！？")
_BRACKETS = {"(": ")", "（": "）", "“": "”"}
_LOOP_REPEATS = 5
_CLAUSE_TOKENS = 6
_LONGEST_PERIOD = 24


def _run(context: CheckContext) -> Iterator[Finding]:
    text = context.content.text or ""
    yield from _placeholders(text, context)
    if repeat := _repeated_entry(text) or _repeated_phrase(text):
        yield repeat
    if cut := _cut_off(text.rstrip(), context):
        yield cut
    new = ParsedContent(context.content)
    for target in context.targets:
        if finding := _left_out(target, new, context) or _shrunk(target, new):
            yield finding


def _placeholders(text: str, context: CheckContext) -> Iterator[Finding]:
    """Find a phrase such as "(rest unchanged)" that takes the place of the old text."""
    # The words alone are not enough: "leave the other fields unchanged" is an instruction.
    olds = [parse(target.content.text) for target in context.targets]
    lossy = any(coverage(old.bag, parse(text).bag) < 0.7 for old in olds)
    for match in islice(_PLACEHOLDER.finditer(text), 50):
        if any(match[0] in old.source for old in olds):
            continue
        lead = text[max(match.start() - 30, 0) : match.start()]
        aside = bool(_BRACKETED.search(lead))
        opening = bool(_OPENING.search(lead))
        alone = opening and len(match[0]) <= 32 and text[match.end() : match.end() + 1] in ".。\n"
        of_text = bool(_PART_OF_A_TEXT.search(match[0])) or not _PLACEHOLDER_WORDS.compiled.sub("", match[0])
        listed = any(len(old.clauses) > 2 for old in olds)
        if (of_text and (aside or lossy or (alone and olds))) or (lossy and listed):
            yield Finding(
                Severity.BLOCK if of_text and (aside or (lossy and opening)) else Severity.WARN,
                f"“{match[0]}” is a placeholder, and the text that it refers to would be lost.",
                spans=(Span("text", *match.span()),),
            )
            return


def _repeated_entry(text: str) -> Finding | None:
    pieces = [(" ".join(fold(m[0]).split()).strip("-*• "), m) for m in _PIECES.finditer(text)]
    pieces = [(key, match) for key, match in pieces if len(key.encode()) >= 12 and not key.startswith("<")]
    counts = Counter(key for key, _ in pieces)
    spare = sum(len(key) * (count - 1) for key, count in counts.items())
    if not spare:
        return None
    key, count = counts.most_common(1)[0]
    share = spare / sum(len(key) for key, _ in pieces)
    if share < 0.4 and (count < 3 or share < 0.25):
        return None
    copies = [match for each, match in pieces if each == key]
    return Finding(
        Severity.BLOCK if count >= _LOOP_REPEATS and share >= 0.6 else Severity.WARN,
        f"It repeats “{copies[0][0].strip()[:60]}” {count} times.",
        spans=tuple(Span("text", m.end() - len(m[0].lstrip()), m.end()) for m in copies[1:21]),
    )


def _repeated_phrase(text: str) -> Finding | None:
    """Find a few words that repeat with no sentence end between them."""
    tokens = list(_TOKENS.finditer(text))
    keys = [token[0].lower() for token in tokens]
    last: dict[tuple[str, ...], int] = {}
    period = run = 0
    suspect = None
    for place in range(len(keys) - 2):
        gram = tuple(keys[place : place + 3])
        distance = place - last.get(gram, -_LONGEST_PERIOD - 1)
        last[gram] = place
        period, run = (period, run + 1) if period and keys[place] == keys[place - period] else (distance, 1)
        period = period if period <= _LONGEST_PERIOD else 0
        # Tables and formulas repeat digits and single letters.
        if (
            period
            and run + 2 >= max(period * (_LOOP_REPEATS - 1), 10)
            and _are_words(keys[place - period : place])
        ):
            span = Span("text", tokens[max(place - run + 1, 0)].start(), tokens[place + 2].end())
            return Finding(Severity.BLOCK, "It loops, saying the same words over and over.", spans=(span,))
        # A whole clause three times running is suspect, but not certain.
        if (
            period >= _CLAUSE_TOKENS
            and run + 2 >= 2 * period - 1
            and _are_words(keys[place - period : place])
        ):
            span = Span("text", tokens[max(place - run + 1, 0)].start(), tokens[place + 2].end())
            suspect = Finding(
                Severity.WARN, "It repeats the same words several times in a row.", spans=(span,)
            )
    return suspect


def _are_words(keys: list[str]) -> bool:
    return all(key.isalpha() for key in keys) and any(len(key.encode()) > 2 for key in keys)


def _cut_off(text: str, context: CheckContext) -> Finding | None:
    olds = [(target.content.text or "").rstrip() for target in context.targets]
    if not text or any(old.endswith(text[-40:]) for old in olds):
        return None
    line = text[text.rfind("\n") + 1 :]
    unclosed = text.count("```") % 2 or any(line.count(a) > line.count(b) for a, b in _BRACKETS.items())
    ended = text.endswith(_STOPS)
    # It stops partway through a sentence that the target finishes.
    partway = not ended and any(re.search(re.escape(text[-20:]) + r" ?\w", old) for old in olds)
    punctuated = sum(map(text.count, _STOPS)) > 0
    last = _DANGLING.search(text, max(len(text) - 16, 0))
    # A German sentence can end in "an", and a French one in "a".
    dangling = last and not (last[0][-1].isalpha() and is_foreign(line))
    if (unclosed and not ended) or dangling or (partway and punctuated):
        span = Span("text", len(text) - len(line[-30:].lstrip()), len(text))
        return Finding(Severity.WARN, "It seems to be cut off in the middle of a sentence.", spans=(span,))
    return None


def _left_out(target: Target, new: ParsedContent, context: CheckContext) -> Finding | None:
    """Find a target whose content is missing from the merge."""
    if context.op != Op.MERGE:
        return None
    old = parse(target.content.text)
    others = [parse(each.content.text).bag for each in context.targets[:20] if each is not target]
    own = {key: weight for key, weight in old.bag.items() if not any(key in bag for bag in others)}
    # A target that only rewords another has few words of its own, and loses nothing by being left out.
    distinct = sum(own.values()) >= max(old.weight / 2, 1.5)
    if not distinct or coverage(own, new.bag) > 0.2 or coverage(old.bag, new.bag) > 0.5:
        return None
    return Finding(
        Severity.WARN,
        f"The merge seems to leave out one of its targets: {old.quote(old.start, old.end)}.",
        memory=(target.memory, target.version),
        fix=SuggestedFix("Add what was left out", {"text": f"{context.content.text}\n{old.text}"}),
    )


def _shrunk(target: Target, new: ParsedContent) -> Finding | None:
    old, now = parse(target.content.text), new.fields["text"]
    entries = list({s.signature: s for s in old.sentences if s.weight >= 2}.values())
    lost = [entry for entry, match in align_sentences(entries, now.sentences) if _is_lost(entry, match, new)]
    added = sum(s.weight >= 2 and coverage(s.bag, old.bag) < 0.5 for s in now.sentences)
    memory = (target.memory, target.version)
    # In a short text, a rewording looks like as many entries lost as added.
    net = len(lost) - (added if len(entries) < 12 else 0)
    if net >= 2 and (len(lost) >= len(entries) / 5 or net >= 5):
        example = lost[0].quote(lost[0].start, lost[0].end)
        return Finding(
            Severity.WARN,
            f"It seems to lose {len(lost)} of {len(entries)} statements, such as {example}.",
            memory=memory,
        )
    if old.weight >= 12 and sum(new.bag.values()) < old.weight / 3:
        share = max(round(100 * now.weight / old.weight), 1)
        return Finding(Severity.WARN, f"It shrinks the text to about {share}% of its size.", memory=memory)
    return None


def _is_lost(entry: Passage, match: Passage | None, new: ParsedContent) -> bool:
    if match and (entry.signature == match.signature or coverage(entry.bag, match.bag) >= 0.5):
        return False
    return coverage(entry.bag, new.bag) < 0.6


CHECK = Check(
    name="collapse",
    title="Collapse",
    summary="The text shrinks sharply, loses entries, uses a placeholder, repeats itself or is cut off.",
    why="A rewrite replaces the whole memory, so whatever it leaves out is no longer served.",
    run=_run,
    can_block=True,
)
