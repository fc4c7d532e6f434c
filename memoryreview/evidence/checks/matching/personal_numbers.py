"""Finds numbers that identify a person or an account."""

import re

from memoryreview.client.credentials import Range, merged_ranges
from memoryreview.evidence.checks.matching.patterns import phrases

_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,15}(?![\w-])", re.ASCII)
_NOT_A_CARD = phrases("order|tracking|imei|invoice|ticket|test card|timestamp|isbn", "订单|单号|测试卡|流水")
_NATIONAL = re.compile(
    r"(?<![\w-])(?:\d{3}-\d\d-\d{4}|[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]"
    r"|(?:GB|DE|FR|ES|IT|NL|BE|CH|AT|IE|PT|PL|SE|DK|FI)\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)(?![\w-])",
    re.ASCII,
)
_NAMED_NUMBER = re.compile(
    r"(?i:passport|social security|\bssn|national (?:id|insurance)|\bid (?:card|number)|driver'?s licen[cs]e"
    r"|driving licen[cs]e|tax id|bank account|routing number|card number|credit card|debit card|\biban|\bnhs"
    r"|护照|身份证|驾照|驾驶证|社保|医保卡|银行卡|信用卡|银行账[号户]|卡号)"
    r"(?: no\.)?[^\d\n.。,，]{0,20}?(?<![A-Za-z])([A-Z]{0,5} ?\d(?:[ -]?\d){5,22}[A-Z\d]{0,6})",
    re.ASCII,
)


def find_personal_numbers(text: str) -> list[Range]:
    """Return the ranges of card, bank account and identity numbers."""
    found = [match.span() for match in _CARD.finditer(text) if _is_card(match)]
    found += [match.span() for match in _NATIONAL.finditer(text) if not _is_labelled_otherwise(match)]
    return merged_ranges(found + [match.span(1) for match in _NAMED_NUMBER.finditer(text)])


def _is_card(match: re.Match[str]) -> bool:
    digits = [int(digit) for digit in reversed(match[0]) if digit.isdigit()]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return luhn % 10 == 0 and not _is_labelled_otherwise(match)


def _is_labelled_otherwise(match: re.Match[str]) -> bool:
    return bool(_NOT_A_CARD.search(match.string[max(0, match.start() - 18) : match.start()]))
