"""Finds the numbers, names, negations, exceptions and conditions that a rewrite has dropped."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from memoryreview.evidence.checks.compare import lexicon
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.reading import (
    Clause,
    Passage,
    align_sentences,
    bag_of,
    coverage,
    gaps,
    overlap,
    parse,
    shared_weight,
)
from memoryreview.evidence.checks.compare.tokenizer import Word, keys_of
from memoryreview.evidence.checks.compare.wording import differences
from memoryreview.evidence.checks.matching.stopwords import concrete_words, word_count
from memoryreview.models.content import PROSE, Content

VAGUE = keys_of(lexicon.VAGUE)
_LIMITS = {"if": "condition", "unless": "exception", "until": "condition", "without": "condition"}
_LIMITS |= {"before": "condition", "after": "condition", "for": "condition"}
_FIELDS = {"applies_when": "condition", "not_when": "exception", "invalid_if": "condition"}
_SCOPE = re.compile(r"\b(?:on|in|at|from)\b|在", re.IGNORECASE)
_LISTS = re.compile(",? (?:and|or) |[和或、与且]")
_SOME = re.compile(r"\bsome\b|一些|有些")
_AIM = re.compile(
    r"(?<!ember)(?<!sure)(?<!need)(?<!try) (?P<aim>(?:to (?:keep|speed|save|reduce|make|improve)|so that) "
    r"[^,;]{1,60})$"
)
_REFUSALS = keys_of("enable approve")
_EXTREMES = keys_of("maximum newest")


@dataclass(frozen=True)
class Loss:
    # "number", "name", "negation", "exception", "condition", "detail" or "wording".
    kind: str
    field: str
    sentence: Passage
    start: int
    end: int
    # What the sentence became in the same field, if it is still there.
    successor: Passage | None

    @property
    def quote(self) -> str:
        return self.sentence.quote(self.start, self.end, 60)


class ParsedContent:
    """All the text fields of a memory, parsed."""

    def __init__(self, content: Content) -> None:
        self.fields = {name: parse(getattr(content, name)) for name in PROSE}

    @cached_property
    def bag(self) -> dict[str, float]:
        return {key: weight for passage in self.fields.values() for key, weight in passage.bag.items()}

    @cached_property
    def signatures(self) -> set[int]:
        return {sentence.signature for passage in self.fields.values() for sentence in passage.sentences}

    @cached_property
    def denied(self) -> dict[str, float]:
        """Return the words that the content negates or excludes."""
        clauses = (c for name in ("text", "applies_when") for c in self.fields[name].clauses if _restricts(c))
        return (
            bag_of(w for c in clauses for w in c.words)
            | self.fields["not_when"].bag
            | self.fields["invalid_if"].bag
        )


def _restricts(clause: Clause) -> bool:
    return clause.negated or clause.only or any(word.opposite for word in clause.words)


class Rewrite:
    """Compares old content with new. Each new number or name can replace one old one."""

    def __init__(
        self, old: ParsedContent, new: ParsedContent, inherited: frozenset[str] = frozenset()
    ) -> None:
        self.old, self.new = old, new
        # What a merge takes from its other targets replaces nothing in this one.
        self.known = old.bag.keys() | inherited
        fresh = {w.key: w for p in new.fields.values() for w in p.words if w.key not in self.known}
        self.spare = Counter(
            _class_of(word) for word in fresh.values() if word.kind != "word" and word.key not in VAGUE
        )
        self.replaced: set[str] = set()

    def losses(self) -> Iterator[Loss]:
        for name in self.old.fields:
            for sentence, successor in self.rewritten(name):
                for kind, start, end in self._dropped(name, sentence, successor):
                    yield Loss(kind, name, sentence, start, end, successor)

    def rewritten(self, name: str) -> Iterator[tuple[Passage, Passage | None]]:
        """Yield each old sentence of a field that is gone, with the sentence that replaced it, if any."""
        sentences = self.old.fields[name].sentences
        changed = [s for s in self.new.fields[name].sentences if s.signature not in self.old.signatures]
        gone = [s for s in sentences if s.signature not in self.new.signatures]
        for sentence, match in align_sentences(gone, changed):
            if len(gone) == len(changed) == len(sentences) == 1:
                yield sentence, changed[0]
            else:
                yield sentence, match if match and _is_successor(sentence, match, len(sentences)) else None

    def _dropped(
        self, name: str, sentence: Passage, successor: Passage | None
    ) -> Iterator[tuple[str, int, int]]:
        if name in _FIELDS and self._field_is_lost(name, sentence):
            yield _FIELDS[name], sentence.start, sentence.end
            return
        change = _SentenceChange(sentence, successor, self)
        found = [loss for clause in sentence.clauses for loss in self._dropped_from(clause, change)]
        if is_foreign(sentence.text):
            # A capital there may not mark a name, and the words for conditions are unknown.
            numbers = [loss for loss in found if loss[0] == "number"]
            cut = change.words_only_cut()
            yield from numbers or ([("wording", *cut)] if cut else [])
            return
        yield from found
        if scope := change.lost_scope():
            yield "condition", *scope
        elif not found and (qualifier := change.lost_qualifier()):
            yield "condition", *qualifier
            return
        if not change.made_vague or not (lost := [w for w in sentence.words if w.key not in self.new.bag]):
            return
        if all(word.kind == "word" and word.key not in _EXTREMES for word in lost):
            yield "detail", lost[0].start, lost[-1].end

    def _dropped_from(self, clause: Clause, change: "_SentenceChange") -> Iterator[tuple[str, int, int]]:
        if kind := change.lost_as(clause):
            yield kind, clause.start, clause.end
            return
        for word in clause.words:
            if kind := self._word_lost_as(word, change):
                yield kind, word.start, word.end

    def _field_is_lost(self, name: str, sentence: Passage) -> bool:
        wanted = _specific_words(sentence.words)
        missing = sum(weight for key, weight in wanted.items() if key not in self.new.bag)
        fresh = self.added_in[name]
        if not self.new.fields[name].words:
            # Its words count as moved only if the text did not hold them all along.
            return missing > sum(wanted.values()) / 2 and self.added_in["limits"] < missing / 2
        return missing >= 1 and fresh < missing / 2 and (not fresh or missing > sum(wanted.values()) / 2)

    @cached_property
    def added_in(self) -> dict[str, float]:
        """Return the weight of the new, specific words in each field, and in groups of conditions."""
        words = {name: passage.words for name, passage in self.new.fields.items()}
        inline = [w for c in self.new.fields["text"].clauses if c.role in _LIMITS or c.only for w in c.words]
        words["fields"] = [word for name in _FIELDS for word in words[name]]
        words["limits"] = inline + words["fields"]
        steps = {w for c in self.new.fields["text"].clauses if c.role == "before" for w in c.words}
        words["cases"] = [word for word in words["limits"] if word not in steps]
        return {
            n: sum(v for k, v in _specific_words(each).items() if k not in self.known)
            for n, each in words.items()
        }

    def _word_lost_as(self, word: Word, change: "_SentenceChange") -> str | None:
        if word.key in self.replaced or word.key in self.new.bag:
            return None
        if word.kind == "word":
            return "detail" if word.key in _EXTREMES and (change.made_vague or not change.fresh) else None
        for stand_in in (_class_of(word), "number:" if word.kind == "number" else "name"):
            if self.spare[stand_in] > 0:
                self.spare[stand_in] -= 1
                self.replaced.add(word.key)
                return None
        if word.kind == "value" and change.fresh and not change.made_vague:
            return None
        return "number" if word.kind == "number" else "name"


class _SentenceChange:
    """Compares one old sentence with the sentence that replaced it."""

    def __init__(self, sentence: Passage, successor: Passage | None, rewrite: Rewrite) -> None:
        self.sentence, self.successor, self.rewrite, self.new = sentence, successor, rewrite, rewrite.new
        added = (
            [w for w in successor.words if w.key not in sentence.bag]
            if successor and overlap(sentence, successor)
            else []
        )
        aim = successor and _AIM.search(successor.source, successor.start, successor.end)
        # What a step is for does not say when it applies.
        added = [word for word in added if not aim or word.start < aim.start("aim")]
        self.fresh = (
            sum(_specific_words([w for w in added if w.key not in rewrite.known]).values())
            if successor
            else rewrite.added_in["text"]
        )
        vague = len({word.key for word in added} & VAGUE - rewrite.known)
        self.counts = Counter(key for clause in sentence.clauses for key in bag_of(clause.words))
        self.made_vague = vague > 0 and self.fresh <= vague - 0.5

    def lost_as(self, clause: Clause) -> str | None:
        wanted = _specific_words(clause.words)
        if clause.role in _LIMITS:
            # A word that the rest of the sentence holds too would survive the loss of the clause.
            wanted = {key: weight for key, weight in wanted.items() if self.counts[key] == 1} or wanted
        if not wanted:
            return None
        kept = coverage(wanted, self.new.bag)
        missing = sum(wanted.values()) * (1 - kept)
        if clause.role in _LIMITS or clause.only:
            spare = self.rewrite.added_in["cases" if clause.role == "unless" else "limits"]
            if clause.role == "for" or (clause.role not in ("if", "unless") and self._still_limited()):
                spare = max(spare, self.fresh)
            unlimited = clause.role in ("if", "unless") and not self._still_limited() and not spare
            if (kept < 0.5 or (unlimited and kept <= 0.5)) and spare < missing / 2:
                return _LIMITS.get(clause.role, "condition")
            return "condition" if clause.only and self._lost_only(wanted) else None
        return "negation" if self._lost_negation(clause, wanted) else None

    def _still_limited(self) -> bool:
        clauses = self.successor.clauses if self.successor else self.new.fields["text"].clauses
        return any(clause.role in (*_LIMITS, "then") or _restricts(clause) for clause in clauses)

    def _lost_negation(self, clause: Clause, wanted: dict[str, float]) -> bool:
        kept = coverage(wanted, self.new.bag)
        missing = sum(wanted.values()) * (1 - kept)
        refusal = not kept and any(word.opposite and word.key in _REFUSALS for word in clause.words)
        if not (clause.negated or refusal) or clause.role in ("otherwise", "rather", "because"):
            return False
        # A reversed preference is new information, and as specific as the old one.
        if "like" in wanted and kept == 1:
            return False
        if shared_weight(wanted, self.new.denied) >= sum(wanted.values()) / 3:
            return False
        # Said another way, as "never guess" is by "always ask", a negation brings new words with it.
        if kept == 1 and self.successor and _negations(self.successor) >= _negations(self.sentence):
            return False
        return self.fresh < max(missing / 2, 1 if kept == 1 else 0.5)

    def lost_scope(self) -> tuple[int, int] | None:
        """Find a phrase such as "on night flights" that was removed with no replacement."""
        if not self.successor or self.fresh or self.made_vague:
            return None
        for gap in gaps(self.sentence, self.successor):
            start = gap.before.end if gap.before else self.sentence.start
            lead = _SCOPE.search(self.sentence.source, start, gap.words[0].start)
            plain = all(word.kind == "word" and word.key not in self.new.bag for word in gap.words)
            if lead and plain and sum(_specific_words(gap.words).values()) >= 1.5:
                return lead.start(), gap.words[-1].end
        return None

    def lost_qualifier(self) -> tuple[int, int] | None:
        """Find a qualifier, such as "unopened" in "unopened items", or a list member, that was removed."""
        if not self.successor or self.fresh or self.made_vague:
            return None
        source = self.sentence.source
        reasons = {word for c in self.sentence.clauses if c.role == "because" for word in c.words}
        for gap in gaps(self.sentence, self.successor):
            start, end = gap.words[0].start, gap.words[-1].end
            if len(gap.words) > 4 or any(w.key in self.new.bag or w in reasons for w in gap.words):
                continue
            before = source[gap.before.end : start] if gap.before else ""
            after = source[end : gap.after.start] if gap.after else ""
            # Unlike a qualifier, a verb ends in "s", or opens a sentence that is then turned round.
            verb = source[end - 1] == "s" or (
                not gap.before and gap.after != self._first_kept(self.successor)
            )
            narrows = gap.after and after in ("", " ", "的") and not verb
            listed = _LISTS.fullmatch(before) or _LISTS.fullmatch(after)
            blanked = _SOME.search(self.successor.text) and not _SOME.search(self.sentence.text)
            if (narrows or listed or blanked) and word_count(concrete_words(source[start:end])) >= 1:
                return start, end
        return None

    def words_only_cut(self) -> tuple[int, int] | None:
        """Find words that were only cut, for a language where the rules cannot tell what they meant."""
        if not self.successor:
            # A new sentence may say the same in other words.
            replaced = self.new.signatures - self.rewrite.old.signatures
            return None if replaced else (self.sentence.start, self.sentence.end)
        changes = list(differences(self.successor.text, self.sentence.text))
        cut = [each.theirs for each in changes if any(token.key.isalpha() for token in each.theirs)]
        if not cut or any(each.ours for each in changes):
            return None
        return self.sentence.start + cut[0][0].start, self.sentence.start + cut[0][-1].end

    def _first_kept(self, successor: Passage) -> Word | None:
        key = next((word.key for word in successor.words if word.key in self.sentence.bag), None)
        return next((word for word in self.sentence.words if word.key == key), None)

    def _lost_only(self, wanted: dict[str, float]) -> bool:
        if not self.successor or self.fresh or self._still_limited():
            return False
        return not any(shared_weight(wanted, self.new.fields[name].bag) for name in _FIELDS)


def _is_successor(sentence: Passage, match: Passage, among: int) -> bool:
    """Return whether `match` is a rewrite of `sentence`. Among many sentences, more overlap is required."""
    if among <= 6:
        return overlap(sentence, match) >= 0.3
    return overlap(sentence, match) >= 0.5 and shared_weight(sentence.bag, match.bag) >= 2


def _negations(passage: Passage) -> int:
    return sum(clause.negated or clause.only for clause in passage.clauses)


def _specific_words(words: list[Word]) -> dict[str, float]:
    return bag_of(word for word in words if word.key not in VAGUE)


def _class_of(word: Word) -> str:
    return f"number:{word.group}" if word.kind == "number" else "name"
