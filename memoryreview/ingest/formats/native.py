"""The native file: JSON Lines of API bodies, each with a `type`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from memoryreview.ingest.formats import dates
from memoryreview.ingest.records import EpisodeWithFeedback, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.conversation import as_text
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.fields import parse_time
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.replays import CaseIn

Native = EpisodeIn | ProposalIn | CaseIn
TYPES: dict[str, type[Native]] = {"episode": EpisodeIn, "proposal": ProposalIn, "case": CaseIn}
_TIMES = ("occurred_at", "expires_at", "review_by")


def _has_own_lines(source: ImportSource) -> bool:
    return any(map(_is_own, source.sample)) and _has_no_requests(source)


def _has_plain_records(source: ImportSource) -> bool:
    # One of another program's events may hold nothing but "type" and "messages".
    has_events = any(
        _normalise(each.get("type")) not in (None, *TYPES) and not _is_an_episode(each)
        for each in source.sample
    )
    return any(map(_is_plain, source.sample)) and _has_no_requests(source) and not has_events


def _has_no_requests(source: ImportSource) -> bool:
    """Simple lines of a message log look like ours, so a single API request among them rules ours out."""
    requests = (each for each in source.sample if each.keys() & {"tools", "system", "model"})
    return all(_is_own(each) or _is_plain(each) for each in requests)


def _is_own(record: dict[str, Any]) -> bool:
    """Go by `type` or `family`. Other tools use these words too, so most of the fields must also be ours."""
    kind = _normalise(record.get("type"))
    if kind in tuple(TYPES):
        schema = TYPES[kind]
    elif "family" in record and _is_an_episode(record):
        schema = EpisodeIn
    else:
        return False
    return 2 * len(record.keys() & {"type", *schema.model_fields}) > len(record)


def _is_plain(record: dict[str, Any]) -> bool:
    # An API request or a fine-tuning example has `tools` too.
    return _is_an_episode(record) and record.keys() <= {"type", *EpisodeIn.model_fields} - {"tools"}


def _is_an_episode(record: dict[str, Any]) -> bool:
    # Leave a case with no `type` to the cases format. Here it would be refused as an episode.
    is_a_case = "expected" in record and record.keys() & {"tags", "guard"} and "outcome" not in record
    return ("task" in record or "messages" in record) and not is_a_case


def _normalise(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    for place, value in source.objects():
        try:
            yield Record(place, value if isinstance(value, Refusal) else _body(value, options))
        except Refusal as refusal:
            yield Record(place, refusal)


def _body(value: Any, options: Options) -> Native:
    if not isinstance(value, dict):
        raise Invalid("Each record must be a JSON object.")
    kind = "episode" if (named := _normalise(value.pop("type", None))) is None else named
    if not isinstance(kind, str) or kind not in TYPES:
        raise Invalid(f"This must be one of: {', '.join(TYPES)}.", field="type")
    if options.family_from or value.get("family") is None:
        value["family"] = options.family_of(value, value.get("metadata") or {}, named=value.get("family"))
        if options.family_from not in TYPES[kind].model_fields:
            value.pop(options.family_from, None)
    if "outcome" in value:
        value["outcome"] = _normalise(value["outcome"])
    times = {name: _time(value[name], name, options) for name in _TIMES if value.get(name) is not None}
    has_feedback = kind == "episode" and "later_feedback" in value
    return (EpisodeWithFeedback if has_feedback else TYPES[kind]).read(value | times)


def _time(value: Any, name: str, options: Options) -> datetime:
    with suppress(ValueError):
        return parse_time(value)
    try:
        return dates.read_time(as_text(value), lambda: options.date_order)
    except Invalid as error:
        raise Invalid(error.message, field=name) from error


FORMAT = Format("native", "memoryreview's own file", _has_own_lines, read)
# The same fields with nothing to say who wrote them, such as {"messages": [...]}.
RECORDS = Format("records", "plain JSON records", _has_plain_records, read)
FORMATS = (FORMAT, RECORDS)
