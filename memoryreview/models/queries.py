"""Query helpers that several models share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import CharField, ForeignKey, IntegerField, Model, Q, QuerySet, TextField
from django.db.models.base import ModelState
from django.utils import timezone

from memoryreview.lib.text.terms import fold
from memoryreview.models.projects import Family, Project

M = TypeVar("M", bound=Model)

_MAX_SEARCH_WORDS = 20
# Both databases limit the parameters of one query.
_VALUES_AT_A_TIME = 900
_LARGE_CACHE_KB = 64 * 1024


def where(rows: QuerySet[M], **conditions: object) -> QuerySet[M]:
    """Filter by the conditions whose value is not None."""
    return rows.filter(**{lookup: value for lookup, value in conditions.items() if value is not None})


def unexpired(column: str = "expires_at") -> Q:
    return Q(**{column: None}) | Q(**{f"{column}__gt": timezone.now()})


def searchable(*texts: str | None) -> str:
    """Return the value for a `search_text` column. It is folded here, so both databases match alike."""
    return fold("\n".join(filter(None, texts)))


def search_words(query: str | None) -> list[str]:
    return [word[:200] for word in fold(query or "").split()[:_MAX_SEARCH_WORDS]]


def matching(rows: QuerySet[M], query: str | None, column: str = "search_text") -> QuerySet[M]:
    """Filter to the rows that contain every word of the query."""
    for word in search_words(query):
        rows = rows.filter(**{f"{column}__contains": word})
    return rows


def family_id(project: Project, name: str | None) -> str | None:
    """Look up a family's id for `where`, or "" if there is no such family.

    Filtering through a join on the name would stop both databases from using the index on `family`.
    """
    if name is None:
        return None
    return Family.objects.filter(project=project, name=name).values_list("pk", flat=True).first() or ""


def in_batches(rows: QuerySet[M], column: str, values: Iterable[object]) -> Iterator[QuerySet[M]]:
    """Yield `column__in` querysets that together cover any number of values."""
    remaining = iter(list(values))
    while batch := list(islice(remaining, _VALUES_AT_A_TIME)):
        yield rows.filter(**{f"{column}__in": batch})


def among(rows: QuerySet[M], column: str, values: Iterable[object]) -> Iterator[M]:
    """Yield the rows whose `column` is one of any number of values."""
    for batch in in_batches(rows, column, values):
        yield from batch


def unsaved(model: type[M], **values: Any) -> M:
    """Build a row several times faster than its class does. A foreign key is given by its id."""
    row = model.__new__(model)
    row.__dict__ = _defaults(model) | values
    if len(row.__dict__) != len(_defaults(model)):
        raise TypeError(
            f"{model.__name__} has no column {(values.keys() - _defaults(model).keys()).pop()!r}."
        )
    row._state = ModelState()
    return row


@cache
def _defaults(model: type[Model]) -> dict[str, Any]:
    if any(callable(field.default) and field.has_default() for field in model._meta.fields):
        raise TypeError(f"{model.__name__} computes a default for each row.")
    return {field.attname: field.get_default() for field in model._meta.fields}


def insert_many(rows: Sequence[Model], *, with_ids: bool = False) -> None:
    """Insert rows faster than `bulk_create` does.

    An automatic primary key is not read back, and is written only `with_ids`.
    """
    if not rows:
        return
    connection = connections[DEFAULT_DB_ALIAS]
    table, values_of, converted = _insertion(type(rows[0]), with_ids)
    values = [list(values_of(row)) for row in rows]
    for position, field in converted:
        # The rows of one transaction mostly share their times and flags, which are slow to convert.
        last = prepared = None
        for row in values:
            if (value := row[position]) is not last:
                last, prepared = value, field.get_db_prep_save(value, connection)
            row[position] = prepared
    insert_values(table, values)


def insert_values(table: str, rows: Sequence[Sequence[Any]]) -> None:
    """Insert rows that need no conversion. `table` is its name, with the columns in brackets."""
    connection = connections[DEFAULT_DB_ALIAS]
    marks = f"({', '.join(['%s'] * len(rows[0]))})"
    with connection.cursor() as cursor:
        if connection.vendor != "sqlite":
            cursor.executemany(f"INSERT INTO {table} VALUES {marks}", rows)
            return
        # After each of its steps, SQLite waits to get the interpreter back. So one step takes many rows.
        # Without OR FAIL it would keep a journal for each statement, besides the transaction's.
        size = _VALUES_AT_A_TIME // len(rows[0])
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            sql = f"INSERT OR FAIL INTO {table} VALUES {', '.join([marks] * len(some))}"
            cursor.execute(sql, list(chain.from_iterable(some)))


# Both database drivers accept these fields' Python values without conversion.
_UNCONVERTED_FIELDS = (CharField, TextField, IntegerField, ForeignKey)


@cache
def _insertion(
    model: type[Model], with_ids: bool
) -> tuple[str, Callable[[Model], Any], list[tuple[int, Any]]]:
    """Return the columns, a getter of a row's values, and the fields to convert with their positions."""
    meta, quote = model._meta, connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields = [field for field in meta.fields if with_ids or field is not meta.auto_field]
    names = ", ".join(quote(str(field.column)) for field in fields)
    table = f"{quote(meta.db_table)} ({names})"
    converted = [(n, field) for n, field in enumerate(fields) if not isinstance(field, _UNCONVERTED_FIELDS)]
    getter = attrgetter(*(field.attname for field in fields))
    return table, getter if len(fields) > 1 else lambda row: (getter(row),), converted


@contextmanager
def large_page_cache() -> Iterator[None]:
    """On SQLite, hold a whole batch's pages in memory. The default cache writes many of them twice."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "sqlite":
        yield
        return
    connection.ensure_connection()
    database = connection.connection
    (usual,) = database.execute("PRAGMA cache_size").fetchone()
    database.execute(f"PRAGMA cache_size = -{_LARGE_CACHE_KB}")
    try:
        yield
    finally:
        if connection.connection is database:
            database.execute(f"PRAGMA cache_size = {usual}")
