"""Finds keys, tokens and passwords in text."""

import re
from collections.abc import Iterable, Iterator

Range = tuple[int, int]

_PROVIDER_KEY = re.compile(
    r"""(?<![\w-])(?:
      sk-(?![a-z]{2,14}(?:-[a-z]{2,14}){2,9}(?:-v?\d\d?)?(?![\w-]))(?=[\w-]{0,80}[\dA-Z])[\w-]{20,}
    | [sr]k_(?:live|test)_\w{12,} | whsec_\w{20,}
    | gh[pousr]_[A-Za-z\d]{20,} | github_pat_\w{22,} | glpat-[\w-]{18,}
    | xox[abeprs]-[\w-]{10,} | xapp-\d-[\w-]{10,} | (?:AKIA|ASIA)[A-Z\d]{16}\b | LTAI[A-Za-z\d]{12,}
    | AKID[A-Za-z\d]{20,} | AIza[\w-]{30,} | ya29\.[\w-]{20,} | (?:hf|npm|gsk|shpat|dop_v1)_[A-Za-z\d]{28,}
    | mr_(?=[\w-]{0,42}[A-Z])[\w-]{43}(?![\w-])
    | pypi-[\w-]{50,} | SG\.[\w-]{16,}+\.[\w-]{16,} | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{6,}
    | hooks\.slack\.com/services/[\w/]{20,}
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\n)*+[A-Za-z\d+/=]{16,}+)++"
    r"(?:[\sA-Za-z\d+/=\\]{0,40}-----END [A-Z ]{0,40}-----)?"
)
_IN_URL = re.compile(r"://[^\s:/@]{0,64}:([^\s/]{3,128})@[\w\[]")
_IN_HEADER = re.compile(r"\b(?:Bearer|Authorization: Basic) ([\w.~+/=-]{16,})", re.ASCII)
_LABELLED = re.compile(
    r"""(?:(?P<password>pass(?:word|wd|phrase|code)|(?<![a-z])pwd|_pass|密码|口令
        |(?P<short>(?<![a-z])(?:pass|pw))(?=["']?[ ]?[:=]))
      | (?P<pin>(?<![a-z])(?:pin|cvv|cvc)(?:[ ]code|[ ]number|码)?|安全码
        |(?:door|gate|alarm|recovery|one-time|backup)[ ]code)
      | (?:api|access|secret|private|signing|licen[cs]e|account|app|encryption)[ _-]?key
      | secret|token|密钥|秘钥|令牌
      )(?![a-z_])["'`*]{0,2}
      (?P<link>(?:[ ](?:for|of|to|on)(?:[ ][\w@.'-]{1,40}){1,4}?)?[ ](?:is[ ]now|is|was|to):?[ ]
        | [ ]{0,2}(?:[:=：]|(?:已经?)?(?:改|设置?|重置)?[是为成][:：]?)[ ]{0,2} | [ ]?)
      (?P<quote>["'`“‘「]?)(?=(?P<value>[!#-&(-+\--:<-_a-~]{3,256}))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_QUOTED_PHRASE = re.compile(
    r"""pass(?:word|phrase)(?: is|:) ["“']([a-z]{2,20}(?: [a-z]{2,20}){3,11})["”']""", re.I
)
_PLACEHOLDER = re.compile(
    r"^[$<{\[%(/~]|^\W*$|\.\.\.|\*{3}|x{4}|your|redacted|placeholder|environ|getenv|://|\w[(\[]"
    r"|^(?-i:[A-Z]+(?:_[A-Z\d]+)+)$|^(?-i:[a-z_]+(?:\.[A-Za-z_]+)+)$|^(?:sha|aes|rsa|utf|hs|rs|md|base|argon|pbkdf)-?\d"
    r"|^(?:1password|2fa|oauth2)|^\d+(?:-\d+|\+)?-?(?:char|digit|bit|byte|day|hour|min)|^\d{1,2}[-~]\d{1,2}$",
    re.IGNORECASE,
)
_PLAIN_PASSWORD = re.compile(
    r"(?:pass(?:word|phrase|code)(?: for(?: [\w-]{1,20}){1,3})?(?: is |: ?)|密码[是为：]\s?)"
    r"(?!\w{0,30}(?:ed|ing|ble|al|ive|ory|id|y|ct|en|wn|ong|ent|ret|ure|que|ank|ere)\b)([a-z]{6,30})(?=[.。，](?!\w)|$)"
    r"|(?:log ?in|sign in|credentials?|账号)[^.\n/]{0,30}\w ?/ ?"
    r"((?=\S{0,30}\d)(?=\S{0,30}[!#@$%])[!-~]{6,40})",
    re.IGNORECASE | re.ASCII,
)
# A setting or a flag whose value may be a password, or may be an ordinary word.
_ASSIGNED = re.compile(
    r"""(?:(?<![a-z(-])pass(?:word|wd)?(?:=|\ ?=\ ?(?=["']))|--pass\ (?=\S{0,40}\d))["']?
    (?!\S{0,40}(?:pass|secret|change|requir|example|your|xxx|removed|redacted|[_.(\[]\w))
    ([a-z\d][a-z\d!@\#%^*-]{6,63})(?![\w(\[])""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LOGIN = re.compile(r"""(?<![a-z])(?:user(?:name)?|login|uid)["']? ?[:=] ?[^\s,;&]+[\s,;&/]+["']?$""", re.I)
# In code, a variable often stands where the password would.
_NAMES_A_PASSWORD = re.compile(r"pass|pwd?\b|secret|^(?:none|null|true|false|str|string)\b", re.IGNORECASE)
_UNIT = re.compile(r"\s?(?:char|digit|bit|byte|day|hour|minute|second|times|[位个天次秒]|分钟|小时)")


def find_credentials(text: str) -> list[Range]:
    """Return the ranges of keys, tokens and passwords, sorted and merged. Placeholders are skipped."""
    found = [match.span() for match in _PRIVATE_KEY.finditer(text)]
    found += [match.span() for match in _PROVIDER_KEY.finditer(text) if not _is_redacted(match[0])]
    found += [match.span(1) for match in _IN_URL.finditer(text) if _is_url_password(match[1])]
    found += [match.span(1) for match in _IN_HEADER.finditer(text) if _is_key(match[1])]
    found += [match.span(1) for match in _QUOTED_PHRASE.finditer(text)]
    return merged_ranges([*found, *_labelled(text)])


def mask_credentials(text: str) -> str:
    for start, end in reversed(merged_ranges([*find_credentials(text), *find_likely_passwords(text)])):
        text = f"{text[:start]}[removed]{text[end:]}"
    return text


def find_likely_passwords(text: str) -> list[Range]:
    """Return the ranges of words that stand where a password would, but may be ordinary words."""
    found = (
        match for match in _PLAIN_PASSWORD.finditer(text) if not _PLACEHOLDER.search(match[1] or match[2])
    )
    return [match.span(match.lastindex or 0) for match in (*found, *_ASSIGNED.finditer(text))]


def _labelled(text: str) -> Iterator[Range]:
    for match in _LABELLED.finditer(text):
        value = match["value"].rstrip(".:)]}?")
        end = match.start("value") + len(value)
        joined = not match["link"] and not match["quote"] and match[0].isascii()
        if (
            not joined
            and not _PLACEHOLDER.search(value)
            and not _UNIT.match(text, end)
            and _matches_label(match, value)
        ):
            yield match.start("value"), end


def _matches_label(match: re.Match[str], value: str) -> bool:
    """Return whether the value looks like what its label names, and not like the sentence's next word."""
    if match["pin"]:
        return value.rstrip("#").isdigit() and len(value) <= 12 and match["link"] != " to "
    if not match["password"]:
        return _is_key(value)
    if match["short"]:
        # "Pass" is a word too, as in "first pass: 120000 rows". Beside a user name it is a password.
        return _follows_a_login(match) or _is_mixed(value)
    if value.isalpha() and match["link"] == "=" and _follows_a_login(match):
        return True
    stated = bool(match["link"].strip())
    if stated and match["quote"] not in ("", "`") and len(value) >= 5:
        closed = match.string[match.end("value") : match.end("value") + 1] in tuple("\"'”’」")
        named = re.search("pass|requir|invalid|string|wrong|missing|secret$", value.lower())
        return (closed and not named) or _looks_like_password(value)
    return _looks_like_password(value) and (stated or not value.isdigit() or len(value) >= 6)


def _follows_a_login(match: re.Match[str]) -> bool:
    before = match.string[max(match.start() - 80, 0) : match.start()]
    return bool(_LOGIN.search(before)) and not _NAMES_A_PASSWORD.search(match["value"])


def _is_mixed(value: str) -> bool:
    """Return whether it has the digits or symbols of a password among its letters, unlike "12/12" or "v2"."""
    return _looks_like_password(value) and bool(re.search(r"[A-Za-z].*[A-Za-z]", value)) and "-" not in value


def _looks_like_password(value: str) -> bool:
    if value.isdigit():
        return len(value) >= 4
    return len(value) >= 6 and bool(re.search(r"\d|[!@#$%^&*].|[A-Z].*!$|^[a-z]+(?:-[a-z]{3,}){3,}$", value))


def _is_key(value: str) -> bool:
    mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= 12 and bool(mixed) and not _PLACEHOLDER.search(value)


def _is_url_password(value: str) -> bool:
    return not _PLACEHOLDER.search(value) and value.lower() not in (
        "pass",
        "password",
        "pwd",
        "secret",
        "token",
    )


def _is_redacted(key: str) -> bool:
    return bool(re.search(r"[-_](?:x{12,}|X{12,})$|(?i:your[-_])", key))


def merged_ranges(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
