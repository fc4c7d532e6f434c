"""Dates that depend on the day on which they are read."""

from memoryreview.evidence.checks.reading.patterns import phrases

WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
MONTH = "january|february|march|april|may|june|july|august|september|october|november|december"
_COUNT = r"(?:\d{1,3}|an?|one|two|three|four|five|six|seven|eight|nine|ten|a few|a couple of|several)"
_UNIT = "(?:day|week|fortnight|month|year)s?"
_COUNT_ZH = r"[\d一两二三四五六七八九十几半]{1,3}个?(?:天|周|星期|月|年)"

RELATIVE_DATE = phrases(
    rf"""tomorrow|yesterday|{_COUNT} {_UNIT} (?:ago|from (?:now|today))|(?<!the\s)(?<!its\s)(?<!her\s)
    (?<!his\s)(?<!their\s)(?:next|last)\s(?:week(?:end)?|month|quarter|year|night|sprint|spring|summer|autumn
    |fall|winter|{WEEKDAY}|{MONTH})(?! of\b)|this (?:coming )?{WEEKDAY}|the other day
    |the coming (?:{WEEKDAY}|week(?:end)?|month)""",
    r"""(?<![说证表声聪透注写标查])明(?:天|早|晚|年|日)|昨[天晚日]|(?<![之以提目当此])前[天年]
    |(?<![之以然最随])后[天年]|(?<![过除失])去年|(?<![以线晚早马加之如一])[上下]个?(?:周|星期|礼拜|月|季度)
    (?![期边围])|过[两几]天""",
)
# In a rule these count from some event, as in "refunds arrive in 5 days".
COUNTED_FROM_NOW = phrases(
    rf"""(?:(?:is|are|'s|am) \w+ing|will|due|starts|leaves|moves|ends|expires|begins|returns
    |plans) ~ in {_COUNT} {_UNIT}|for the next {_COUNT} {_UNIT}|(?:is|are) in {_COUNT} {_UNIT}
    |(?:the )?next (?:few|couple of) {_UNIT}|(?:is|by|until|before|at) (?:the )?end of (?:the )?(?:week|month)
    |(?:an?|the|her|his|their) (?:\w+ )?(?:interview|appointment|exam|flight|deadline|party|surgery|wedding
    |presentation) (?:is )?(?:on )?{WEEKDAY}|(?:flying|leaving|arriving|moving|due|returning) ~ {WEEKDAY}""",
    rf"""(?<![提每\d]){_COUNT_ZH}(?:以?后(?:出发|考|回|交|到|入职|结婚|要|将|就|会|去|搬|开始|到期)
    |前(?:刚|开始|.{{1,4}}[了过]))|(?:未来|接下来的?){_COUNT_ZH}|(?<![每个])(?:月底|年底|周末)(?:之前|以前
    |前)""",
)
THESE_DAYS = phrases(
    r"""(?<!usa\s)(?<!psychology\s)today(?!'s date)|tonight|this (?:morning|afternoon|evening|week(?:end)?
    |month|quarter|year|sprint|season)""",
    r"""今[天日晚早年夜](?!的?日期|头条)|(?<![基成版文样根脚])本(?:周|月|季度)|这个?(?:周|星期|礼拜|月|季度)
    |这[两几]天""",
)
