"""Attributes of which a person has only one, such as a home, an employer, an occupation or a diet."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memoryreview.evidence.checks.compare.reading import Passage
from memoryreview.evidence.checks.compare.tokenizer import CONTENT, tokenize
from memoryreview.evidence.checks.matching.patterns import HAN, clause_before, phrases

_NAME = r"(?-i:[A-Z][\w'&-]{1,30}(?: [A-Z][\w'&-]{1,30}){0,3})"
_JOBS = """nurse|doctor|physician|dentist|surgeon|pharmacist|vet|teacher|professor|lecturer|student|lawyer
    |accountant|engineer|developer|programmer|designer|architect|scientist|analyst|manager|chef|pilot|driver
    |electrician|plumber|carpenter|mechanic|journalist|librarian|therapist|farmer|banker|consultant|barista"""
_JOBS_ZH = """护士|医生|药剂师|教师|老师|教授|学生|律师|会计|工程师|程序员|设计师|建筑师|分析师|经理|厨师
    |飞行员|司机|电工|记者|编辑|公务员|警察|销售"""
_ATTRIBUTES = {
    "home": phrases(
        rf"""(?:lives?|living|resides?|based|settled|home is|moved|relocated)(?: from {_NAME})?
        \s(?:in|to) ({_NAME})""",
        rf"(?:住在|定居在?|(?<!老)家在|搬[到去]了?|现居|常住)([{HAN}]{{2}})",
    ),
    "employer": phrases(
        rf"""(?:(?:works?|working|employed|job)(?: as an?(?: \w+){{1,3}})? (?:at|for|by)|employer is
        |left {_NAME} (?:for|and joined|to join)) ({_NAME})""",
        rf"""在([{HAN}]{{2,8}}?)(?:工作|上班|任职)|(?:就职于|任职于|入职了?|跳槽[到去]了?)([{HAN}]{{2,6}})""",
    ),
    "trade": phrases(
        rf"(?:is|works as|became|job as) (?:now )?an? (?:[\w-]+ ){{0,2}}({_JOBS})(?!-| of\b)",
        f"(?:是一?[名位个]|职业是|转行做了?|是)[^，。的]{{0,4}}?({_JOBS_ZH})(?!的)",
    ),
    "diet": phrases(
        """(?:is|became|went|turned) (?:an? |now |strict |strictly ){0,2}(vegetarian|vegan)
        |(?:eats?|loves?|likes?|enjoys?|orders?|(?:food|dish|meal) is) (?:\\w+ )?
        (?:meat|steaks?|beef|pork|chicken|lamb|bacon|burgers?)""",
        "是[^，。]{0,3}?(素食)|(吃素)|[吃爱欢][^，。]{0,2}?(?:肉|牛排|排骨|烤鸭|炸鸡)",
    ),
    "marriage": phrases(
        r"is (?:now |happily )?(?:(single|divorced|unmarried|widowed)(?! \w)|married)|got married",
        "(单身|未婚|离异|离婚)|已婚|结婚了",
    ),
    "phone": phrases(
        r"(?:uses|has|owns|phone is|switched(?: from \w+)? to) (?:an? )?(?:(iphone)|android|pixel)",
        "(?:用|换成)[^，。]{0,3}?(?:(苹果手机|iphone)|安卓)",
    ),
}
# These have two values, told apart by whether the pattern's group matched.
_BINARY = ("diet", "marriage", "phone")
_NOT_CURRENT = phrases(
    r"not|never|\w+n't|no longer|used to|previously|formerly|if|when|wants?|plans?|hopes?|also|will|would",
    "不|没|曾|以前|之前|原来|如果|想|打算|计划|也|还",
)
_PAST_OR_PARTIAL = phrases(
    r"(?:19|20)\d\d|summers?|winters?|weekends?|weekdays|part.time|side|volunteers?|for work",
    "小时候|夏天|冬天|周末|工作日|兼职|出差",
)
_MAX_CHARACTERS = 300


class Attribute(NamedTuple):
    name: str
    value: frozenset[str]
    extent: tuple[int, int]


def attributes(passage: Passage) -> list[Attribute]:
    if passage.end > _MAX_CHARACTERS or _PAST_OR_PARTIAL.search(passage.source):
        return []
    return [found for name in _ATTRIBUTES for found in _stated(name, passage.source)]


def conflicting_values(ours: list[Attribute], theirs: list[Attribute]) -> tuple[Attribute, Attribute] | None:
    """Return the first attribute to which the two lists give different values."""
    for mine in ours:
        rivals = [each for each in theirs if each.name == mine.name]
        if rivals and not any(mine.value & each.value for each in rivals):
            return mine, rivals[0]
    return None


def _stated(name: str, text: str) -> Iterator[Attribute]:
    for match in _ATTRIBUTES[name].finditer(text):
        if not _NOT_CURRENT.search(clause_before(match) + match[0]):
            yield Attribute(name, _value(name, match), match.span())


def _value(name: str, match: re.Match[str]) -> frozenset[str]:
    if name in _BINARY:
        return frozenset({"with" if match.lastindex else "without"})
    words = match[match.lastindex or 0]
    keys = frozenset(word.key for word in tokenize(words) if word.kind in CONTENT and word.weight == 1)
    return keys or frozenset({words[:2]})
