"""Puts a multiple-choice question's options into its task, as Inspect does when it runs a data set."""

from string import ascii_uppercase
from typing import Any

from memoryreview.ingest.formats.tables import cells
from memoryreview.ingest.formats.values import Json, as_list
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text


def with_choices(fields: Json, given: Any) -> Json:
    """Return a case's fields with lettered options after the question, and letters as the answer."""
    options = dict(zip(ascii_uppercase, _options(given), strict=False))
    letters = sorted(_letter(each, options) for each in as_list(fields.get("expected")))
    how = "letters, in order and with commas between them" if len(letters) > 1 else "letter"
    listing = "\n".join(
        [*(f"{letter}) {text}" for letter, text in options.items()), f"\nAnswer with only the {how}."]
    )
    changed: Json = {"expected": ", ".join(letters) or None}
    if "task" in fields:
        changed["task"] = f"{fields['task']}\n\n{listing}"
    if cells.is_conversation(messages := fields.get("messages", [])):
        *earlier, last = messages
        if last["role"] == "user" and isinstance(last.get("content"), str):
            changed["messages"] = [*earlier, last | {"content": f"{last['content']}\n\n{listing}"}]
        else:
            changed["messages"] = [*messages, {"role": "user", "content": listing}]
    return fields | changed


def _options(given: Any) -> list[str]:
    if isinstance(given, str) and isinstance(given := cells.parse_literal(given), str):
        given = given.rstrip(", ").split("," if "," in given else None)
    options = [as_text(each).strip() for each in given] if isinstance(given, list) else []
    while options and not options[-1]:
        options.pop()
    if not all(options) or not 0 < len(options) <= len(ascii_uppercase):
        raise Invalid(
            "This must be a list of up to 26 texts. To leave it out, pass --column choices=", field="choices"
        )
    return options


def _letter(answer: Any, options: dict[str, str]) -> str:
    text = as_text(answer).strip()
    if text in options:
        return text
    # A small number may be a position, counted from 0 or from 1.
    may_be_a_position = text in map(str, range(len(options) + 1))
    named = [letter for letter, option in options.items() if text in (option, letter.lower())]
    if may_be_a_position or len(named) != 1:
        raise Invalid(
            f"{text[:60]!r} does not name one of the choices for certain. Write its letter, such as A.",
            field="expected",
        )
    return named[0]
