"""Finds secrets with our own patterns for prose, and Kingfisher's rules for the keys of known services."""

import re
import threading
from functools import cache

from kingfisher_sdk import Finding, Rules, Scanner

from memoryreview.client.credentials import Range, find_credentials, find_likely_passwords, merged_ranges

_LONG_RUN = re.compile(r"[A-Za-z\d]{16,}", re.ASCII)
# The rules were written for code, where a key ends at a space or a quote. Blanking one character for one
# also makes the scanner's byte offsets those of the text.
_NOT_CODE = re.compile(r"[^\x01-\x7f]|[.,:!?)\]](?![\w/+=-])", re.ASCII)
# Our own pattern for a password in a URL passes over the placeholders in examples.
_REPLACED_RULE = "betterleaks.generic-credential-uri"
_lock = threading.Lock()


def certain_secrets(text: str) -> list[Range]:
    return merged_ranges([*find_credentials(text), *_scan(text, "high")])


def likely_secrets(text: str) -> list[Range]:
    return merged_ranges([*find_likely_passwords(text), *_scan(text, "medium")])


def _scan(text: str, confidence: str) -> list[Range]:
    # Most texts hold nothing like a key, and their process then never loads the rules.
    if all(run.isalpha() and not re.search("[A-Z]{2}", run) for run in _LONG_RUN.findall(text)):
        return []
    with _lock:
        scanner = _scanner()
    code = _NOT_CODE.sub(" ", text)
    return [
        _range(each, code)
        for each in scanner.scan(code)
        if each.visible and each.confidence == confidence and each.rule_id != _REPLACED_RULE
    ]


def _range(found: Finding, code: str) -> Range:
    """Return the place of the secret itself, as a match may include its label and the space after it."""
    start, end = found.location["start_offset"], found.location["end_offset"]
    place = code.find(found.secret, start, end)
    return (place, place + len(found.secret)) if place >= 0 and found.secret else (start, end)


@cache
def _scanner() -> Scanner:
    """Compile the rules, which takes seconds until they are cached on disk. A scan uses no network."""
    return Scanner(Rules(confidence="medium"), base64=False)
