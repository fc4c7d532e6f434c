"""What mem0's `get_all` returns: {"results": [...]}, pages of that, or the bare list of older versions."""

from collections.abc import Iterator
from typing import Any

from memoryreview.ingest.formats import dates
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import (
    EntryDraft,
    MayBePartial,
    StoreItems,
    build_stores,
    condition_from,
    personal_kind,
)
from memoryreview.ingest.formats.values import as_list
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text
from memoryreview.vocabulary import Kind

# Other stores have an "id" and a "memory" too. Agno's also have a "user_id", but their id is "memory_id".
_OWN_FIELDS = {"hash", "user_id", "userId", "agent_id", "agentId", "run_id", "runId", "categories", "event"}


def recognises(source: ImportSource) -> bool:
    return any(_is_a_memory(each) for page in source.sample[:1] for each in _memories(page)[:20])


def _is_a_memory(record: Any) -> bool:
    if not isinstance(record, dict) or "messages" in record:
        return False
    return isinstance(record.get("memory"), str) and "id" in record and bool(record.keys() & _OWN_FIELDS)


def _memories(page: dict[str, Any]) -> list[Any]:
    return next((page[name] for name in ("results", "memories") if isinstance(page.get(name), list)), [page])


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    return build_stores(FORMAT.name, source, options, _entries(source, options.date_order))


def _entries(source: ImportSource, date_order: str | None) -> StoreItems:
    pages = list(plain_text.objects_of(source))
    _require_every_page([page for _, page in pages])
    if not _is_counted([page for _, page in pages]):
        yield MayBePartial("no count vouches for it, and mem0's get_all stops at 20 or 100 by default")
    for place, page in pages:
        for position, memory in enumerate(_memories(page), 1):
            yield _draft(place if memory is page else f"{source.name}, memory {position}", memory, date_order)
        yield LeftOut("relations of mem0's graph", len(as_list(page.get("relations") or None)))


def _require_every_page(pages: list[dict[str, Any]]) -> None:
    present, stated = sum(len(_memories(page)) for page in pages), pages[0].get("count") if pages else None
    if isinstance(stated, int) and stated > present:
        raise plain_text.truncation_error(
            f"it holds {present:,} of {stated:,} memories (put every page in one file)"
        )
    if pages and (pages[0].get("previous") or pages[-1].get("next")):
        raise plain_text.truncation_error("it points to another page (put every page in one file)")


def _is_counted(pages: list[dict[str, Any]]) -> bool:
    """Return whether the platform's count, of one listing or of one for each user, is that of the file."""
    present = len({as_text(each) for page in pages for each in _memories(page)})
    counts = [page.get("count") for page in pages if not page.get("previous")]
    stated = [count for count in counts if isinstance(count, int)]
    return bool(stated) and present in (stated[0], sum(stated))


def _draft(place: str, memory: Any, date_order: str | None) -> EntryDraft | LeftOut:
    if not isinstance(memory, dict) or "memory" not in memory:
        raise Invalid(f'Each of mem0\'s records is an object with a "memory". One is not: {place}.')
    if memory.get("event") == "DELETE" or not (text := as_text(memory["memory"]).strip()):
        return LeftOut("memories that are deleted or empty")
    metadata = memory["metadata"] if isinstance(memory.get("metadata"), dict) else {}
    is_procedure = (memory | metadata).get("memory_type") == "procedural_memory"
    changed = _first(memory, "updated_at", "updatedAt", "created_at", "createdAt")
    expiry = _first(memory, "expiration_date", "expirationDate")
    return EntryDraft(
        place,
        text,
        memory,
        raw=as_text(memory),
        key=_first(memory, "id"),
        subject=_first(memory, "user_id", "userId"),
        kind=Kind.WORKFLOW if is_procedure else personal_kind(text),
        applies_when=condition_from(memory.get("categories")),
        expires_at=expiry and dates.read_time(expiry, lambda: date_order),
        rationale=changed and f"mem0 last changed it at {changed}.",
    )


def _first(memory: dict[str, Any], *names: str) -> str:
    return next(filter(None, (as_text(memory.get(name)).strip() for name in names)), "")


FORMAT = Format("mem0", "mem0's memories", recognises, read)
