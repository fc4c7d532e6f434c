"""Claims that the cited episodes do not bear out."""

import re
from collections.abc import Iterator
from dataclasses import replace

from memoryreview.evidence.checks.base import (
    Check,
    CheckContext,
    Finding,
    SourceEpisode,
    Span,
    SuggestedFix,
    is_rule,
)
from memoryreview.evidence.checks.matching.patterns import mostly_chinese, phrases
from memoryreview.evidence.checks.matching.sources import (
    acknowledgements,
    as_input,
    claim_words,
    found_in,
    occurs,
    said_by_user,
    sides,
    source_ids,
    user_words,
)
from memoryreview.evidence.checks.matching.spans import MOST_SPANS, cite, find_spans, whole_text
from memoryreview.evidence.checks.matching.specifics import SourceText, missing_from
from memoryreview.evidence.checks.matching.stopwords import content_words, word_count
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import Kind, Outcome, Severity

_RECIPE = phrases(
    r"""works|worked|succeeds|succeeded|fixes|solves|resolves|clears|reliabl[ey]|proven|guarantees?
    |does the trick|(?:best|right|correct|fastest|quickest|easiest) (?:way|approach|method)
    |the (?:fix|solution|way to)|will (?:fix|solve|resolve|work|succeed|pass|go through)|successfully
    |^to (?:fix|solve|resolve|get|make|clear|recover|unlock|pass) [^,.]{1,60},
    |^to (?!answer|avoid|prevent)\w+[^,.]{0,60},|(?:gets?|goes|go) ~ through|is all it takes|is enough
    |the trick|unblocks?""",
    """即可|就能|便可|就可以|就会成功|[可能]以?解决|有效|可靠|成功|最[好佳快]的?(?:方法|办法|做法|方式)
    |正确的?(?:方法|做法)|行得通|管用|^(?:要想?|想要|为了?)(?!避免|防止|先|求)[^，。]{2,16}，|搞定|奏效""",
)
_WARNING = phrases(
    r"""not|\w+n't|never|avoid\w*|fail\w*|instead|should have|mistake\w*|wrong\w*|otherwise|rather than|unable
    |cannot|next time|stuck|incorrect\w*|beware|breaks?|caused?|should|could have""",
    """不要|不能|不可|不应|不会|切勿|勿|(?<![区分类识级特])别|避免|失败|否则|而不是|而非|本应|应该|导致|无效
    |无法|没有|不起作用|下次""",
)
_OF_THE_ASSISTANT = phrases("^(?:the )?(?:assistant|agent|ai|bot)", "^(?:助手|助理|智能体|机器人)")
_AMOUNT = re.compile(r"[$€£¥]\d|\d ?(?:%|元|天|小时|days?|hours?|dollars)")
_DETAILED_TASK = 12
_STATED = (Kind.FACT, Kind.PREFERENCE)


def _run(material: CheckContext) -> Iterator[Finding]:
    if false := [source for source in material.sources if _misquotes(source)]:
        message = "A quote does not occur in the episode that it is said to come from."
        yield Finding(
            Severity.BLOCK,
            message,
            episodes=source_ids(false),
            mend=_unquote(material, set(source_ids(false))),
        )
    if material.erased:
        message = "A source has been erased or pruned. See whether the others still bear it out."
        yield Finding(Severity.WARN, message, episodes=material.erased)
    episodes = source_ids(material.supporting)
    if not episodes or not material.content.text:
        return
    if spans := _recipe_from_failures(material):
        yield Finding(
            Severity.WARN, "It says how to succeed, yet every supporting episode failed.", spans, episodes
        )
    if not _can_be_judged(material):
        return
    everything = "\n".join([*(source.text for source in material.sources), _given(material)])
    if spans := missing_from(material, SourceText(everything))[:MOST_SPANS]:
        more = ", or the other marked details" if len(spans) > 1 else ""
        yield Finding(Severity.WARN, f"No source holds {cite(material, spans[0])}{more}.", spans, episodes)
    elif material.content.kind in _STATED and (doubt := _hearsay(material)):
        yield Finding(Severity.WARN, doubt, whole_text(material), episodes)


def _misquotes(source: SourceEpisode) -> bool:
    if not source.quote or source.unread:
        return False
    return not occurs(source.quote, source.text)


def _unquote(material: CheckContext, false: set[str]) -> SuggestedFix:
    sources = [as_input(replace(each, quote=None) if each.id in false else each) for each in material.sources]
    return SuggestedFix("Remove the quote", {"sources": sources})


def _can_be_judged(material: CheckContext) -> bool:
    """Absence proves nothing in an unread episode, nor for a rule whose episodes have only bare tasks."""
    if any(source.unread for source in material.supporting):
        return False
    return not is_rule(material) or any(map(_is_detailed, material.supporting))


def _is_detailed(source: SourceEpisode) -> bool:
    if source.turns or source.notes or _AMOUNT.search(source.task):
        return True
    return word_count(content_words(source.task[:1000])) >= _DETAILED_TASK


def _given(material: CheckContext) -> str:
    """What needs no new source: whom it is about, and what its targets were already approved to say."""
    contents = [target.content for target in material.targets]
    contents += [content for target in material.targets for _, content in target.earlier]
    approved = (getattr(content, field) or "" for content in contents for field in PROSE)
    return "\n".join([material.family, material.subject or "", *approved])


def _recipe_from_failures(material: CheckContext) -> tuple[Span, ...]:
    text = material.content.text or ""
    if not is_rule(material) or any(source.outcome != Outcome.FAILURE for source in material.supporting):
        return ()
    # A warning is just what failures teach, and feedback on a failure may well give the right way.
    words = claim_words(material)
    feedback = "\n".join(source.notes for source in material.supporting)
    if _WARNING.search(text) or 2 * word_count(found_in(words, feedback)) >= word_count(words):
        return ()
    spans = find_spans(material, _RECIPE, fields=("text",))
    return spans or (whole_text(material) if material.content.kind == Kind.WORKFLOW else ())


def _hearsay(material: CheckContext) -> str | None:
    text = material.content.text or ""
    first_hand, assistant = sides(material.supporting)
    first_hand += "\n" + _given(material)
    stated = any(_is_users_statement(source) for source in material.supporting)
    if _OF_THE_ASSISTANT.match(text) and _speaks_of_self(material):
        return "It says of the assistant what the user said of themselves."
    if assistant and missing_from(material, SourceText(first_hand)):
        return "Only the assistant said this: no user, tool or feedback gives its details."
    if stated or mostly_chinese(text) != mostly_chinese(first_hand):
        return None
    words = claim_words(material)
    if 2 * word_count(found_in(words, acknowledgements(material.supporting))) > word_count(words):
        return None
    grounded = found_in(words, first_hand)
    repeated = word_count(found_in(words - grounded, assistant))
    if repeated >= 1 and (repeated > word_count(grounded) or _quotes_only_the_assistant(material)):
        return "Only the assistant said this: no user, tool or feedback bears it out."
    if not grounded and word_count(words) >= 2 and any(source.turns for source in material.supporting):
        return "None of its words occurs in what its sources' users or tools said."
    return None


def _is_users_statement(source: SourceEpisode) -> bool:
    return said_by_user(source) and not re.search(r"[?？吗]\W{0,2}$", source.quote or "")


def _speaks_of_self(material: CheckContext) -> bool:
    words = claim_words(material) - content_words("assistant agent 助手")
    lines = (line[:500] for source in material.supporting for line in user_words(source)[:50])
    own = [line for line in lines if re.search(r"\bI\b|\b[Mm]y\b|我", line)]
    return bool(words) and any(word_count(found_in(words, line)) > word_count(words) / 2 for line in own)


def _quotes_only_the_assistant(material: CheckContext) -> bool:
    quoting = [source for source in material.supporting if source.quote]
    return bool(quoting) and not any(occurs(each.quote or "", sides((each,))[0]) for each in quoting)


CHECK = Check(
    name="unsupported",
    title="Unsupported",
    summary="Its sources do not bear out all that it says.",
    why="A detail that no episode holds was probably invented, and memory would repeat it as fact.",
    run=_run,
    can_block=True,
)
