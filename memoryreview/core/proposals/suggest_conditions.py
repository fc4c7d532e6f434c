"""Suggests a condition for a proposal that came without one, from its own sources."""

from collections.abc import Sequence

import regex

from memoryreview.lib.text.budget import clip
from memoryreview.lib.text.terms import fold
from memoryreview.models import Episode

# Capitalised words in a row, with the small words that titles keep in lower case.
_NAME = regex.compile(
    r"\p{Lu}[\w'’&-]*(?:(?: (?:and|of|the|de|del|la|van|von|for|in|on))* \p{Lu}[\w'’&-]*)*(?: \d{1,4}\b)?"
)
_OPENERS = regex.compile(
    r"^(?:A|An|Are|At|Between|Both|Can|Did|Do|Does|For|From|How|I|In|Is|On|Please|The|This|Was|Were|What|"
    r"When|Where|Which|Who|Whose|Why)\b(?: (?:of|the|in))* ?"
)
_CODE = regex.compile(r"`[^`\n]{2,40}`|\b[a-z]+(?:[_.][a-z]+){1,4}\b(?<!e\.g|i\.e)")
_OPENING = regex.compile(r"(?:\A|[.!?:\n*#-])\s*\Z")
_WORD = regex.compile(r"\p{Han}{2,8}|\b\p{Latin}{4,20}(?<!ly)\b")
_TASK_TOKENS = 60


def suggest_conditions(text: str, episodes: Sequence[Episode], subject: str | None) -> list[str]:
    """Return suggestions for `applies_when`, narrowest first."""
    tasks = list(
        dict.fromkeys(
            " ".join(episode.task.split())[:2000]
            for episode in episodes
            if episode.task and not episode.origin
        )
    )
    suggestions = ["You are helping this user."] if subject else []
    if names := _names_in_both(text, tasks):
        suggestions.append(f"The task is about {' or '.join(names[:3])}.")
    if tasks:
        like = " or ".join(f"“{clip(task, _TASK_TOKENS)}”" for task in tasks[:2])
        suggestions.append(f"The task is like {like}")
    elif not subject and (topics := _topics(text)):
        suggestions.append(f"The task involves {' or '.join(topics)}.")
    return suggestions


def _topics(text: str) -> list[str]:
    """Return the text's three most specific words: code first, then names, then long words."""
    start = text[:2000]
    code = [word.strip("`") for word in _CODE.findall(start)]
    names = [match[0] for match in _NAME.finditer(start) if not _OPENING.search(start, 0, match.start())]
    long_words = sorted(_WORD.findall(start), key=len, reverse=True)
    return list({fold(word): word for word in (*code, *names, *long_words) if len(word) > 1}.values())[:3]


def _names_in_both(text: str, tasks: list[str]) -> list[str]:
    folded = fold(text)
    names = []
    for task in tasks:
        for match in _NAME.finditer(task):
            if match.start() == 0 and " " not in match[0]:
                continue
            name = _OPENERS.sub("", match[0]).removesuffix("'s").strip("'’-")
            # "Wallace and Gromit" is one name if the text says so too, and otherwise two.
            parts = [name] if fold(name) in folded else name.split(" and ")
            names += [part for part in parts if len(part) > 2 and fold(part) in folded]
    return list(dict.fromkeys(names))
