"""Finds the places where a person corrected the agent: in a user's turn, or in feedback."""

import re
from collections.abc import Iterator

from django.db.models import QuerySet

from memoryreview.lib.text.conversation import Turn
from memoryreview.lib.text.tool_calls import ToolCall
from memoryreview.models import Episode, Occurrence
from memoryreview.vocabulary import Outcome

_MAX_CHARACTERS, _MAX_IN_AN_EPISODE = 300, 10
# These correct the agent whatever it said before.
_OBJECTION = re.compile(
    r"""(?:\w+[,.!]\ )?
    (?: (?:that|this|it)(?:['’]s|\ is|\ was)\ (?:wrong|incorrect|not\ (?:right|correct|what|how))
      | you\ (?:should(?:\ not)?\ have|shouldn['’]t|forgot|didn['’]t|did\ not|missed|broke|ignored)
      | you\ were\ supposed | I\ (?:already\ )?(?:said|told\ you|asked\ (?:for|you)) | why\ did\ you
      | wrong\b | 不对|错了|我说过|你(?:忘了|又|不应该))""",
    re.IGNORECASE | re.VERBOSE,
)
# These say that the work failed, but hold nothing to learn.
_STILL_BROKEN = re.compile(
    r"""(?:\w+[,.!]\ )?(?:(?:that|this|it|the\ \w+|tests)(?:['’]s|\ is|\ are)?\ )?
    (?: still\ (?:fail|broken|wrong|crash|not\ work)
      | (?:still\ )?(?:does|did)(?:n['’]t|\ not)\ (?:work|fix))""",
    re.IGNORECASE | re.VERBOSE,
)
# These two correct the agent unless they answer its question.
_NO = re.compile(
    r"""(?:no|nope|wait)[,.!—–-]
        (?!\ ?(?:thank|that(?:['’]s|\ is|\ will\ be)\ (?:all|it|fine)|I['’]m\ (?:all|good)))""",
    re.IGNORECASE | re.VERBOSE,
)
_PROHIBITION = re.compile(
    r"""(?:please\ )?(?:don['’]t|do\ not|never|stop)\ (?!worry|mind)
      | .{0,40}\buse\ [^.!?]{1,40}(?:,\ not|\ instead\ of|\ rather\ than)\  | 不是|不要|别""",
    re.IGNORECASE | re.VERBOSE,
)
_QUESTION = re.compile(r"[?？]|let me know|please (?:confirm|provide)", re.IGNORECASE)
# What is ruled out, up to the end of its clause.
_RULED_OUT = re.compile(
    r"(?:\b(?:don['’]t|do not|(?:should|must)(?: not|n['’]t)|never|stop|instead of|rather than)"
    r"|, not|不要|别)[^,.;:!，。；！]*",
    re.IGNORECASE,
)
_INTERJECTION = re.compile(
    r"\A(?:(?:no|nope|wait|wrong|please|(?:that|this)(?:['’]s| is) (?:wrong|incorrect)|不对|错了)\b\W*)+",
    re.IGNORECASE,
)


def find_corrections(episode: Episode, calls: list[ToolCall], feedback: str | None) -> Iterator[Occurrence]:
    """Yield an unsaved occurrence for each correction. `feedback` is the episode's newest."""
    steps = [step for step, turn in enumerate(episode.turns) if _is_correction(episode, step, turn)]
    for step in steps[:_MAX_IN_AN_EPISODE]:
        last_tool = next((each.tools[0] for each in reversed(calls) if each.step < step), None)
        yield Occurrence(step=step, text=_one_line(episode.turns[step].text), details={"after": last_tool})
    if episode.latest_outcome != Outcome.SUCCESS and (text := _one_line(feedback or "")):
        yield Occurrence(step=None, text=text)


def rejects(reply: str, answer: Turn) -> bool:
    """Return whether the user's reply says that the agent's work was wrong. A new instruction does not."""
    opening = reply.lstrip()[:_MAX_CHARACTERS]
    says_no = _NO.match(opening) and not _asks(answer)
    return bool(says_no or _OBJECTION.match(opening) or _STILL_BROKEN.match(opening))


def without_interjection(text: str) -> str:
    """Drop an opening such as "No, that's wrong.", which says nothing about what was wrong."""
    return _INTERJECTION.sub("", text) or text


def ruled_out_part(text: str) -> str:
    """Return the clauses that say what not to do."""
    return " ".join(_RULED_OUT.findall(text))


def earlier_requests(episode: Episode) -> QuerySet[Episode]:
    """Return the episodes that came before this one in its session."""
    earlier = Episode.objects.filter(project=episode.project_id, session=episode.session, seq__lt=episode.seq)
    return earlier.none() if episode.session is None else earlier


def _is_correction(episode: Episode, step: int, turn: Turn) -> bool:
    if turn.speaker != "user" or turn.kind != "speech":
        return False
    opening = turn.text.lstrip()[:_MAX_CHARACTERS]
    objects = bool(_OBJECTION.match(opening))
    if not (objects or _NO.match(opening) or _PROHIBITION.match(opening)):
        return False
    previous = next((each for each in reversed(episode.turns[:step]) if each.speaker == "assistant"), None)
    if previous is None:
        # The first turn of a later request can correct the one before.
        return earlier_requests(episode).exists()
    return objects or not _asks(previous)


def _asks(turn: Turn) -> bool:
    return turn.kind == "speech" and bool(_QUESTION.search(turn.text[-_MAX_CHARACTERS:]))


def _one_line(text: str) -> str:
    return " ".join(text[: 2 * _MAX_CHARACTERS].split())[:_MAX_CHARACTERS]
