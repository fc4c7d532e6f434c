"""Field types that carry the limits."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import clean, clean_name, is_blank
from memoryreview.schemas.base import fault

# In a query string an unescaped "+08:00" arrives as " 08:00".
_SPACED_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? (\d\d:\d\d)$")
LARGEST_NUMBER = 2**31 - 1


def _clean(value: Any) -> Any:
    return clean(value) if isinstance(value, str) else value


def _name(value: str) -> str:
    name = clean_name(value)
    if is_blank(name):
        raise fault("This cannot be empty.")
    if len(name) > limits.NAME_CHARACTERS:
        raise fault(f"This is longer than {limits.NAME_CHARACTERS} characters.")
    return name


def _path_safe(name: str) -> str:
    if "/" in name or not name.strip("."):
        raise fault('This name cannot hold "/" or be made of dots alone.')
    return name


def _relative_path(text: str) -> str:
    path = clean_name(text)
    if len(path) > limits.PATH_CHARACTERS:
        raise fault(f"This is longer than {limits.PATH_CHARACTERS} characters.")
    if any(not part.strip(". ") for part in path.split("/")) or "\\" in path or not path.isprintable():
        raise fault('This must be a relative path such as "rules/refunds.md", with no "..", "\\" or control.')
    return path


def _within_text_limit(text: str) -> str:
    if len(text.encode()) > limits.TEXT_BYTES:
        raise fault(f"This is larger than {limits.TEXT_BYTES // limits.KB} KB.", too_large=True)
    return text


def _not_blank(text: str) -> str:
    if is_blank(text):
        raise fault("This cannot be blank.")
    return text


def _blank_as_none(text: str | None) -> str | None:
    return None if text is None or is_blank(text) else text.strip()


def parse_time(value: Any) -> datetime:
    try:
        if not isinstance(value, datetime):
            value = datetime.fromisoformat(_SPACED_OFFSET.sub(r"\1+\2", value.strip().upper()))
        moment: datetime = value
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, ValueError, OverflowError) as error:
        raise fault("This must be an RFC 3339 time, such as 2026-03-01T09:30:00Z.") from error


def _point_in_history(value: Any) -> int | datetime:
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value):
        return int(value)
    if type(value) is int and 0 <= value < 10**18:
        return value
    try:
        return parse_time(value)
    except ValueError as error:
        raise fault("This must be an audit sequence number or an RFC 3339 time.") from error


def at_most(count: int, what: str) -> BeforeValidator:
    """Refuses a long list before any of its items is read."""

    def check(value: Any) -> Any:
        if isinstance(value, list) and len(value) > count:
            raise fault(f"At most {count:,} {what} are allowed; there are {len(value):,}.", too_large=True)
        return value

    return BeforeValidator(check)


def one_of(*words: str) -> GetPydanticSchema:
    """Like `Literal`, but a plain string to the type checker, so that it compares with the vocabulary."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema([str(word) for word in words]))


AnyText = Annotated[str, BeforeValidator(_clean)]
Text = Annotated[AnyText, AfterValidator(_within_text_limit)]
FilledText = Annotated[Text, AfterValidator(_not_blank)]
OptionalText = Annotated[Text | None, AfterValidator(_blank_as_none)]
Name = Annotated[AnyText, AfterValidator(_name)]
PathName = Annotated[Name, AfterValidator(_path_safe)]
FilePath = Annotated[AnyText, AfterValidator(_relative_path)]
Time = Annotated[datetime, BeforeValidator(parse_time)]
Flag = Annotated[bool, Field(strict=True)]
Number = Annotated[float, Field(strict=True)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]
Ordinal = Annotated[int, Field(strict=True, ge=1, le=LARGEST_NUMBER)]
AsOf = Annotated[
    int | datetime,
    BeforeValidator(_point_in_history),
    WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, {"type": "string", "format": "date-time"}]}),
]
