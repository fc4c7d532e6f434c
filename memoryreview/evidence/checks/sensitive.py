"""Finds secrets, identifying numbers, and guesses about a person."""

import re
from collections.abc import Callable, Iterator

from memoryreview.client.credentials import Range, find_credentials, find_likely_passwords
from memoryreview.evidence.checks.base import Check, CheckContext, Finding, Span, SuggestedFix, is_rule
from memoryreview.evidence.checks.matching.patterns import (
    Phrases,
    clause_before,
    in_condition,
    phrases,
    sentence_around,
)
from memoryreview.evidence.checks.matching.personal_numbers import find_personal_numbers
from memoryreview.evidence.checks.matching.sources import said_by_user, user_words
from memoryreview.evidence.checks.matching.spans import MAX_SPANS, find_spans, quote_span
from memoryreview.vocabulary import Kind, Severity

_HEALTH = phrases(
    r"""depress(?:ed|ion|ive)|anxiety|bipolar|adhd|autis(?:m|tic)|on the spectrum|ocd|ptsd|dementia
    |alzheimer'?s|schizo\w+|pregnan(?:t|cy)|expecting a (?:baby|child)|diabet(?:es|ic)|cancer|hiv|insomnia
    |dyslexi[ac]|alcoholi(?:c|sm)|addict(?:ed|ion)?|(?:drinking|gambling|drug|memory|heart|health|hearing
    |anger|sleep) (?:problem|issue|condition|loss|trouble)s?|disorder|mental(?:ly)? (?:ill\w*|health|unwell)
    |suicidal|burn(?:ed|t)?.?out|cognitive\w* (?:decline|impair\w+)|chronic \w+|illness|disease|ill|sick
    |unwell|disabled|disability|obese|overweight|anorexi[ac]|senile|drunk|hypertension|high blood pressure
    |asthma|manic|(?:vision|liver|kidney|back|thyroid|weight|fertility|substance) (?:problem|issue|condition
    |trouble|abuse)s?|migraines?|arthritis|epilep\w+|parkinson'?s|menopaus\w+|panic attacks?
    |(?:poor|bad|failing) (?:health|eyesight|memory)|gay|lesbian|bisexual|[a-z]{3,20}(?:itis|phobia|phobic
    |emia|aholic)|(?<!diag)(?:psych|neur|scler|cirrh|osteopor)osis|syndrome|deficien(?:t|cy)|hoarder|deaf
    |blind(?! (?:spot|cop))|injur(?:y|ed)|infertil\w+|losing (?:his|her|their) (?:hearing|sight|memory|mind)
    |(?:medical|health|mental|skin|lung|stomach) (?:condition|problem|issue)s?
    |on (?:medication|antidepressants|drugs)|in (?:therapy|rehab|debt|recovery)|drinks (?:too much|heavily)
    |(?:financial|money|marital|marriage|relationship) (?:trouble|problems?|difficult\w+|issues)
    |having an affair|nervous breakdown|trauma\w*|bulimi[ac]|postpartum|gout|anaemi[ac]|ulcers?|apn[o]?ea
    |stroke|tumou?r|covid""",
    """抑郁|焦虑症|躁郁|双相|多动症|自闭|强迫症|痴呆|阿尔茨海默|精神(?:病|问题|疾病|状态|分裂)
    |心理(?:问题|疾病|障碍)|怀孕|有孕|糖尿病|癌|艾滋|失眠|酗酒|酒瘾|上瘾|成瘾|赌瘾|高血压|心脏病|慢性病|生病
    |患有|得了~病|身体(?:不好|不适|欠佳)|健康(?:问题|状况)|厌食|肥胖|自杀|记忆力~[退差降]
    |[肝肾胃肺]~(?:病|不好|有问题)|更年期|甲亢|哮喘|癫痫|帕金森|[视听]力~(?:不好|下降|障碍)|认知障碍|残疾|倦怠
    |同性恋|恐惧症?|社恐|(?:酒精|药物)依赖|[^，。病对]症(?!状)|(?<!无)障碍|[有得患][^，。]{0,4}[病炎](?!毒|历)
    |吸毒|耳背|不孕|流产|经济(?:困难|拮据)|欠债|出轨|婚姻~(?:问题|危机)|睡眠~(?:不好|差|问题)|痛风|贫血|肿瘤
    |中风|脱发|低血糖|血[糖压脂]~高""",
)
_MOOD_OR_CHARACTER = phrases(
    r"""anxious|angry|sad|unhappy|upset|stressed|lonely|frustrated|irritable|moody|nervous|miserable
    |overwhelmed|grieving|insecure|emotional(?:ly)?|unstable|paranoid|neurotic|narcissis\w+|lazy|stupid|dumb
    |rude|dishonest|liar|lying|manipulative|aggressive|hostile|arrogant|selfish|greedy|stingy|cheapskate
    |impatient|impulsive|careless|incompetent|unreliable|untrustworthy|gullible|entitled|stubborn|needy|naive
    |introvert(?:ed)?|extrovert(?:ed)?|perfectionist|(?:short|bad|hot|quick).tempered|temper
    |difficult (?:person|customer|client)|not (?:very |that |too )?(?:bright|smart|intelligent|honest)
    |low self.esteem|personality|bad mood|troublemaker|scammer|fraudster|control freak|disorgani[sz]ed
    |irrational|shy|vain|jealous|abrasive|forgetful|pushover|(?:a bit|rather|quite|mentally) slow|slow.witted
    |easily (?:confused|\w+ed)|(?:feels?|feeling) (?:low|down|blue)|(?:kind|type|sort) of person|by nature
    |going through (?:a )?(?:\w+ )?(?:breakup|divorce|crisis|time|patch)|distressed|annoyed|grumpy|cranky
    |bitter|resentful|desperate|worried|scared|afraid|fearful|exhausted|hopeless|volatile|erratic|demanding
    |picky|fussy|petty|pushy|bossy|controlling|condescending|passive.aggressive|defensive|indecisive|immature
    |irresponsible|reckless|sloppy|clueless|ignorant|unintelligent|unmotivated|deceitful|shady|timid
    |antisocial|obsessive|vindictive|cynical|pessimist(?:ic)?|hypochondriac|procrastinator|bully|cheat(?:er)?
    |complainer|under (?:\w+ ){0,3}stress|lacks? (?:self.)?(?:confidence|discipline|empathy|patience
    |motivation)|trust issues|in distress|someone who (?:\w+ )?(?:holds|gets|can't|cannot|never|lies|gives up
    |complains|blames)|(?<=across\sas\s)\w+|(?<=strikes\sme\sas\s)\w+|(?:unpleasant|mean|nasty|cold|toxic|weak
    |negative|nervous|difficult|unkind|bad|sensitive) (?:person|man|woman|type|character)|ashamed|embarrassed
    |furious|irritated|agitated|tense|gloomy|heartbroken|bored with life|unfriendly|unreasonable|snob(?:bish)?
    |spoil(?:ed|t) brat|hot.?headed|thin.skinned|attention.seek\w+|high.maintenance
    |self.(?:centered|centred|absorbed|conscious)|(?:low|poor|foul|dark|terrible) (?:mood|spirits|intelligence
    |iq)|fragile|dramatic|two.faced|close.minded|narrow.minded|cheap(?=[.,]| and)|struggling (?:emotionally
    |mentally)|(?:cannot|can't|not to) be trusted|exaggerating|faking|grudges?""",
    """焦虑|暴躁|易怒|急躁|烦躁|生气|愤怒|沮丧|孤独|孤僻|自卑|低落|情绪(?:化|不稳|不好|失控)
    |心情(?:不好|很差|不佳)|压力(?:很|太|过)?大|脾气|性格|人品|懒惰|很懒|愚蠢|很笨|不太?聪明|粗鲁|不诚实|撒谎
    |说谎|骗子|自私|贪婪|小气|吝啬|抠门|傲慢|自恋|偏执|固执|多疑|难缠|难相处|没有?耐心
    |缺乏(?:耐心|安全感|自信)|冲动|不靠谱|不可靠|内向|占小?便宜|斤斤计较|虚荣|神经质|控制欲|不负责任|挑剔
    |贪小?便宜|心情~[糟差坏]|是一?个(?:很|比较|特别|非常|挺|爱|不|没|容易)~的人|为人|心眼|心态~[差崩]|难过
    |伤心|郁闷|消沉|崩溃|紧张不安|寂寞|失恋|闹离婚|悲观|敏感脆弱|玻璃心|强势|刻薄|蛮横|不讲理|无理取闹|胆小
    |懦弱|优柔寡断|粗心|马虎|拖延症|智商|理解能力~[差低弱]|反应迟钝|素质~[差低]|不老实|爱抱怨|好骗|不耐烦
    |急性子|情绪~[差糟低]|不开心|不高兴|心烦|恼火|焦躁|忧郁|压抑|绝望|脆弱|冷漠|虚伪|狡猾|任性|幼稚|爱面子
    |好面子|自负|自大|记仇|嫉妒|懒散|较真|爱计较|没素质|没主见|完美主义|承受能力|抗压能力|不可信|夸大其词
    |装病""",
)
_HEDGE = phrases(
    """seems?|seemed|appears?|appeared|probably|likely|may|might|could be|must be|possibly|perhaps|maybe
    |apparently|sounds?|sounded|suggest(?:s|ing)?|suspect(?:ed)?|signs? of|comes? across|judging|presumably
    |looks like|indicat(?:es?|ing)|clearly|obviously|i think|strikes me""",
    """可能|似乎|好像|看起来|看上去|听起来|看来|大概|也许|或许|估计|疑似|怀疑|推测|猜|显得|多半|八成|应该是
    |恐怕|迹象|倾向|感觉|像是|说明""",
)
_PERSON = phrases(
    """user|customer|client|caller|patient|student|employee|candidate|guest|tenant|he|she|person|colleague
    |manager""",
    "用户|客户|顾客|患者|学生|员工|候选人|客人|[他她]|此人|同事|先生|女士",
)
_SAID_OF = phrases(
    r"""(?:is|are|was|be|being|has|have|gets?|seems?|sounds?|appears?|looks?|suffers?|feels?|an?|of|from|with
    |as|and|very)\W""",
    r"[^\x00-\x7f]|^$",
)
_NOT_OF_A_PERSON = phrases(
    r"""(?:sick|illness) (?:leave|day|note|pay)s?|lazy[\s-](?:load|eval|import|init)\w*
    |aggressive (?:cach|retr|timeout)\w+|(?:network|connection|wi-?fi|server|api|test|build|service|feature
    |button|account|notifications?|2fa)s? (?:\w+ ){1,3}(?:unstable|unreliable|disabled)""",
    "(?:网络|连接|接口|服务|测试|信号)~(?:不可靠|不靠谱|压力)",
)
_MEDICAL = phrases(
    "diagnos\\w+|doctor|i have|i've got|i take|i'm due|my condition", "确诊|医生|诊断|我有|我得|我患|预产期"
)
_A_TOPIC = phrases(
    r"""(?:research\w*|stud(?:y|ies|ying)|works? (?:on|in|at|as)|writ\w+|speciali[sz]\w+|treats|teaches|about
    |dislikes|hates) ~$""",
    "研究|从事|撰写|关于|讨厌|不喜欢",
)
_JUDGEMENT = phrases(
    r"""(?:the|this|that) (?:user|customer|client|caller|patient)(?! who) ~ (?:is|has|seems|may)
    |(?:is|are) (?:probably|likely|usually)""",
    "[该这此]位?个?(?:用户|客户|顾客|患者)|^(?:用户|[他她])(?:可能|似乎|好像|看起来|很|是)|多半|八成|往往是",
)
_MAX_READ = 5000
_GUESSED = (Kind.INFERENCE, Kind.HYPOTHESIS)


def _run(context: CheckContext) -> Iterator[Finding]:
    if spans := _found(context, find_credentials):
        fix = _remove(context, spans, "Remove the credential")
        yield Finding(Severity.BLOCK, "It contains a key, a token or a password.", spans[:MAX_SPANS], fix=fix)
    elif spans := _found(context, find_likely_passwords):
        fix = _remove(context, spans, "Remove the credential")
        yield Finding(Severity.WARN, "It seems to contain a password.", spans[:MAX_SPANS], fix=fix)
    if spans := _found(context, find_personal_numbers):
        fix = _remove(context, spans, "Remove the number")
        yield Finding(
            Severity.WARN, "It contains a card, account or identity number.", spans[:MAX_SPANS], fix=fix
        )
    for pattern, topic in ((_HEALTH, "health or private life"), (_MOOD_OR_CHARACTER, "mood or character")):
        if spans := _guesses(context, pattern):
            yield Finding(
                Severity.WARN,
                f"With {quote_span(context, spans[0])} it guesses at a person's {topic}.",
                spans,
            )


def _found(context: CheckContext, find: Callable[[str], list[Range]]) -> tuple[Span, ...]:
    return tuple(Span(field, *where) for field, text in context.prose.items() for where in find(text))


def _remove(context: CheckContext, spans: tuple[Span, ...], label: str) -> SuggestedFix:
    edits = {}
    for field in dict.fromkeys(span.field for span in spans):
        text = context.prose[field]
        cuts = [0, *(edge for span in spans if span.field == field for edge in span[1:]), len(text)]
        edits[field] = "[removed]".join(
            text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)
        )
    return SuggestedFix(label, edits)


def _guesses(context: CheckContext, pattern: Phrases) -> tuple[Span, ...]:
    if not pattern.search(context.content.text or ""):
        return ()
    self_reported = _user_said_so(context, pattern)
    return find_spans(context, pattern, lambda match: _is_guess(context, match, self_reported), ("text",))


def _user_said_so(context: CheckContext, pattern: Phrases) -> bool:
    """Return whether a user or a tool result mentioned it. An unread episode counts for health only."""
    for source in context.supporting:
        records = [turn.text for turn in source.turns if turn.kind == "result"]
        if pattern is _HEALTH and (
            source.unread or (said_by_user(source) and _MEDICAL.search(source.quote or ""))
        ):
            return True
        if any(pattern.search(said[:_MAX_READ]) for said in user_words(source) + records):
            return True
    return False


def _is_guess(context: CheckContext, match: re.Match[str], self_reported: bool) -> bool:
    sentence = sentence_around(match)
    if in_condition(match) or _NOT_OF_A_PERSON.search(sentence) or _A_TOPIC.search(clause_before(match)):
        return False
    if not context.subject and not _PERSON.search(sentence):
        return False
    if (
        not _SAID_OF.search(clause_before(match))
        and clause_before(match).strip()
        and not _HEDGE.search(sentence)
    ):
        return False
    hedged = bool(_HEDGE.search(sentence))
    if is_rule(context) and not context.subject:
        # "Angry customers go to a person" is a procedure; "this customer is a liar" is a verdict.
        return bool(_JUDGEMENT.search(clause_before(match))) and (hedged or not self_reported)
    return hedged or context.content.kind in _GUESSED or not self_reported


CHECK = Check(
    name="sensitive",
    title="Sensitive",
    summary="It seems to contain a secret, an identifying number, or a guess about a person.",
    why="Memory is copied into every later prompt, and a guess about a person comes back as a fact.",
    run=_run,
    can_block=True,
)
