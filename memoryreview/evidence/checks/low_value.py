"""What is not worth a place in memory: small talk, passing states, and what can be looked up."""

import re
from collections.abc import Iterator

from memoryreview.evidence.checks.base import Check, CheckContext, Finding, is_rule
from memoryreview.evidence.checks.matching.patterns import in_condition, in_quotes, phrases
from memoryreview.evidence.checks.matching.spans import find_spans, quote_span
from memoryreview.evidence.checks.matching.stopwords import content_words, word_count
from memoryreview.vocabulary import Severity

_SMALL_TALK = phrases(
    r"""(?:said|says|replied|wrote|responded|answered)(?: with)?\W{1,3}(?:hi|hello|hey|thanks|thank you
    |ok(?:ay)?|(?:good)?bye|good (?:morning|afternoon|evening|night)|yes|sure|lol|cool)|greeted|thanked|wished
    |apologi[sz]ed|laughed|joked|chatted|made (?:a joke|small talk)|(?:exchanged )?pleasantries
    |asked how ~ (?:was|is|are|doing)|(?:about|on) the weather|weather (?:is|was)|it(?: is|'s| was) (?:raining
    |sunny)|signed off|(?:started|ended|opened|closed|left|joined) (?:the|a) (?:\w+ )?(?:chat|conversation
    |call|session)|(?:conversation|chat|call) (?:ended|went|started)|expressed (?:gratitude|thanks)
    |acknowledged|(?:lovely|nice|beautiful|rainy|sunny) (?:day|weather|morning|weekend)|compliment(?:ed)?
    |praised|(?:said|found) ~ (?:helpful|great|useful|funny)|asked (?:what time|what day|for the time|the time
    |who|if ~ (?:there|a bot))|(?:was|seemed) (?:polite|friendly|pleased|happy|satisfied)|emoji|small talk
    |chit.?chat|said (?:good)?bye|(?:asked|had) (?:a question|for help)|assistant (?:responded|replied
    |answered|offered|helped)|^(?:hi|hello|thanks|thank you|ok(?:ay)?|good morning|got it|sounds good)(?=[,.!]
    |$)|(?:sent|typed|wrote) (?:a|an|another) (?:\w+ )?(?:message|reply|greeting)
    |(?:hope you )?have a (?:great|good|nice|lovely)|how are you|you're welcome|nice to meet|no problem
    |(?:was|is) (?:just )?(?:testing|saying hi|chatting)|(?:had|has) no (?:further|more|other) questions
    |nothing (?:else|more|further)|(?:agreed|nodded|smiled)(?=\.|$)|haha|lol
    |(?:conversation|chat) was (?:about|short|brief|pleasant|friendly)
    |to (?:wait|hold on)(?: for)? a (?:sec\w*|moment|minute|bit)|it(?: is|'s| was) (?:snowing|cloudy|windy|hot
    |cold)|said\W{1,3}(?:haha|nice|great|wow|hmm+|oh|cheers)""",
    """打了?个?招呼|问了?声?好|问候了|寒暄|闲聊|道了?声?[谢别歉]|表示了?感谢|感谢了
    |说了?声?[“"「]?(?:你好|谢谢|再见|好的|早上好|早安|晚安|哈哈)|开了个?玩笑|天气(?:不错|很好|真好|很热|很冷)
    |聊了?~天气|在下雨|(?:结束|开始)了~(?:对话|聊天|通话)|祝~愉快|问了一个问题|[夸赞]了?~(?:助手|回答)|稍等
    |表情包?|问了?~几点|表示满意|很有礼貌|告别|说了?~(?:谢谢|再见|你好)|^(?:你好|谢谢|好的|收到)(?:[，。！]|$)
    |天气~(?:好|不错|冷|热)|(?:回复|回|说)了?[“"「]?(?:嗯|哦|好|ok|哈)|发了一?[条个]消息|问好
    |没有(?:其他|别的)问题|不客气|周末愉快|笑了|打招呼|道谢|致谢|辛苦了|在下雪|道了?[早晚]安|说了?[早晚]安""",
)
_TEMPORARY = phrases(
    r"""(?:is|was|am|are|feels?|felt|'s) (?:(?:currently|now|feeling|still|just|a bit|a little|very|really
    |so) ){0,3}(?:tired|hungry|sleepy|bored|thirsty|busy|cold(?=[.,]|$)|in a (?:hurry|rush|meeting|good mood
    |queue)|typing|waiting(?! for ~ (?:donor|permit|citizenship|adoption|ruling))|on hold
    |(?:standing|queue?ing|stuck) (?:in|at|by|outside)
    |online|eating|having (?:a |her |his )?(?:lunch|dinner|breakfast|coffee)
    |drinking|driving|walking|sitting|browsing|looking at|on (?:the|a) (?:bus|train|way)|running late|about to
    |loading|away from|stuck in traffic|in progress)|(?:is|are) (?:currently|still|now) (?:running|building
    |processing|open|pending)|just (?:woke|got|had|ate|finished|arrived)|right now|at the moment|at present
    |momentarily|stepped away|be right back|battery is|(?:is|was|'s) (?:having|making|getting|grabbing
    |cooking) (?:an?|some) (?:\w+ )?(?:sandwich|snack|break|tea|coffee|nap|drink|shower|salad)
    |(?:has|had|got) a (?:\w+ )?(?:headache|cold|cough|hangover|sore throat)
    |went (?:to (?:grab|get|make|the (?:bathroom|kitchen))|for a)|(?:is|was) (?:restarting|rebooting|charging
    |updating|downloading|installing|buffering)|(?:is|was) (?:in an? \w+ mood|a (?:bit|little) \w+|watching
    |listening to|heading)|sneezed|yawned|(?:popped|nipped|stepped) out
    |back (?:soon|shortly|in (?:\w+ ){1,2}(?:sec\w*|moment|minutes?|bit))""",
    """有点儿?[累饿困忙渴冷]|很[累饿困]|[饿累困]了|正在(?:吃|喝|等|开车|排队|输入|加载|运行|浏览|走|开会|看
    |构建)|在(?:等|排队|路上)|在(?:地铁|公交车?|车)上|刚刚?(?:吃|喝|睡醒|起床|到)|现在(?:在|有|很|正)|此刻
    |这会儿|正在|赶时间|马上回来|离开一下|快没电|心情(?:不错|很好)|有点儿?(?:头[疼痛晕]|感冒|烦|热|无聊|着急)
    |去(?:倒|拿|取|买|接|上|洗|吃)[^，。]{1,4}了|在(?:吃|喝|重启|充电)|打了个|(?:一会儿?|很快|稍后|分钟后?)就?回来""",
)
_IN_CODE_OR_LOGS = phrases(
    r"""(?:function|class|method|module|file|variable|constant|component|script|endpoint)\b~\b
    (?:(?:is|are) (?:defined|located|declared|implemented)|lives|contains|imports|exports|returns|takes
    |has \d+)|(?:repo|repository|project|codebase|app) (?:uses|depends on)
    |(?:is|are) (?:in|under) [\w.-]{1,30}/|according to the logs?|is (?:defined|declared|implemented) (?:in|at
    |on)|(?:repo|repository|project|codebase) (?:has|contains|is written in)|(?:folder|directory) (?:has
    |contains|holds)|(?:on|at) line \d+|(?:package\.json|pyproject\.toml|readme|requirements\.txt) (?:lists
    |says|has)|(?:tests?|build|job|pipeline|deploy(?:ment)?|command|script|request|call|ci) (?:\S+ )?(?:passed
    |succeeded|ran|completed|finished|exited|took|returned)|logs? (?:shows?|says?|showed)
    |^(?:ran|executed|opened|edited|committed|pushed|merged|renamed|fixed|added|updated)
    |(?:agent|assistant) (?:ran|called|opened|read|executed|searched|edited)|commit [0-9a-f]{7,40}
    |(?:is|are|lives?) (?:in|at) [\w./-]{1,60}\.(?:py|js|tsx?|go|rs|java|rb|json|ya?ml|toml|md)
    |(?:returned|responded with|exited with) (?:\w+ ){0,2}\d{1,3}|(?:is|are) written in
    |there are \d+ (?:files|tests|lines)|[\w/-]{1,40}\.(?:py|js|tsx?|go|rs|java|rb|json|ya?ml|toml) (?:has
    |contains|defines|exports|imports|holds)""",
    r"""(?:函数|类|方法|模块|变量|组件|常量)[^，。]{0,30}?(?:定义在|位于|返回|接[受收])|定义在|第\s?\d+\s?行
    |(?:仓库|项目|目录|文件夹?)[里中下]?(?:有|包含)|(?:测试|构建|部署|任务|命令|脚本|流水线)~(?:通过了
    |全部通过|成功了?[，。]|已完成|耗时)|(?:见|写在|列在)\s?[\w./-]{1,40}\.[a-z]{2,4}
    |(?:项目|代码|仓库)(?:使用|用的?是?)|日志(?:显示|里有|记录)|(?:运行|执行|调用|打开|提交|修改)了
    |在\s?[\w./-]{1,60}\.[a-z]{2,4}\s?(?:文件)?[里中]|返回了\s?\d|(?:共有|一共)\s?\d+\s?[个行](?:文件|测试
    |代码)|\.[a-z]{2,4}\s?[里中](?:有|定义|包含)""",
)
# A habit, a reason or an instruction makes the same words worth keeping.
_LASTING = phrases(
    r"""always|never|usually|often|every|each|prefers?|likes?|dislikes?|hates?|wants?|expects?|must|should
    |because|so|only|unless|instead|but|not|don't|avoid|despite|although|even|allergic|whenever
    |(?:mon|tues|wednes|thurs|fri)days|weekdays|weekends|mornings|evenings|otherwise|silently|asked (?:us )?to
    |needs?|transplant|visa|degree|surgery|diagnosis|(?:may|might|can) (?:still|\w+ by)|means?|treat
    |(?:an?|any) \w+ who|\w+s who""",
    """总是|从不|通常|经常|每|喜欢|偏好|讨厌|希望|要求|必须|应|因为|所以|只|除非|而不|但|不要|不能|避免|过敏
    |习惯|否则|需|务必|其实|而非|攻读|学位|备考|治疗|学习|装修|筹备|服用|不代表|不等于|意味着
    |未必|不一定|要请|，请""",
)
_KINDS = (
    (_SMALL_TALK, "It records small talk: {}."),
    (_TEMPORARY, "It records a temporary state: {}."),
    (_IN_CODE_OR_LOGS, "It repeats what the code or the logs already say: {}."),
)
# Among more words than this, a greeting is not all that it says.
_MAX_WORDS = 16
_MAX_CHARACTERS = 1000


def _run(context: CheckContext) -> Iterator[Finding]:
    text = context.content.text or ""
    if len(text) > _MAX_CHARACTERS or _LASTING.search(text) or word_count(content_words(text)) > _MAX_WORDS:
        return
    for pattern, message in _KINDS:
        if pattern is _TEMPORARY and context.content.expires_at:
            continue
        if spans := find_spans(context, pattern, lambda match: _is_stated(context, match), ("text",)):
            yield Finding(Severity.INFO, message.format(quote_span(context, spans[0])), spans)
            return


def _is_stated(context: CheckContext, match: re.Match[str]) -> bool:
    in_procedure = is_rule(context) and re.search(
        r"\b(?:after|before|then)\b|[先再后]", match.string, re.IGNORECASE
    )
    return not (in_procedure or in_condition(match) or in_quotes(match))


CHECK = Check(
    name="low-value",
    title="Low value",
    summary="It looks like small talk, a temporary state, or something that can be looked up.",
    why="Every memory costs tokens and attention, and trivia pushes out what matters.",
    run=_run,
)
