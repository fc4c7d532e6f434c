"""Filters that several lists share."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import CharField, ForeignKey, IntegerField, Model, QuerySet, TextField

from memoryreview.lib.text.terms import fold
from memoryreview.models.projects import Family, Project

M = TypeVar("M", bound=Model)

_MOST_SEARCH_WORDS = 20
# Both databases limit the parameters of one query.
_VALUES_AT_A_TIME = 900


def where(rows: QuerySet[M], **conditions: object) -> QuerySet[M]:
    """Filter by those conditions that have a value."""
    return rows.filter(**{lookup: value for lookup, value in conditions.items() if value is not None})


def searchable(*texts: str | None) -> str:
    """The value for a `search_text` column. Folding is ours, so both databases find the same rows."""
    return fold("\n".join(filter(None, texts)))


def search_words(query: str | None) -> list[str]:
    return [word[:200] for word in fold(query or "").split()[:_MOST_SEARCH_WORDS]]


def matching(rows: QuerySet[M], query: str | None, column: str = "search_text") -> QuerySet[M]:
    """Rows that hold every word of the query."""
    for word in search_words(query):
        rows = rows.filter(**{f"{column}__contains": word})
    return rows


def family_id(project: Project, name: str | None) -> str | None:
    """For `where`. Given only a join on the name, neither database uses a family's index on a large table."""
    if name is None:
        return None
    return Family.objects.filter(project=project, name=name).values_list("pk", flat=True).first() or ""


def in_batches(rows: QuerySet[M], column: str, values: Iterable[object]) -> Iterator[QuerySet[M]]:
    """`column__in`, for any number of values."""
    remaining = iter(list(values))
    while batch := list(islice(remaining, _VALUES_AT_A_TIME)):
        yield rows.filter(**{f"{column}__in": batch})


def among(rows: QuerySet[M], column: str, values: Iterable[object]) -> Iterator[M]:
    for batch in in_batches(rows, column, values):
        yield from batch


# Both databases' drivers take these as Python has them.
_AS_THEY_ARE = (CharField, TextField, IntegerField, ForeignKey)


def insert_many(rows: Sequence[Model], *, with_ids: bool = False) -> None:
    """An automatic primary key is not read back. It is written only `with_ids`."""
    if not rows:
        return
    meta, connection = rows[0]._meta, connections[DEFAULT_DB_ALIAS]
    quote = connection.ops.quote_name
    fields = [field for field in meta.fields if with_ids or field is not meta.auto_field]
    columns = []
    for field in fields:
        values = map(attrgetter(field.attname), rows)
        prepare = partial(field.get_db_prep_save, connection=connection)
        columns.append(values if isinstance(field, _AS_THEY_ARE) else map(prepare, values))
    names, marks = ", ".join(quote(str(field.column)) for field in fields), ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(meta.db_table)} ({names}) VALUES ({marks})", list(zip(*columns, strict=True))
        )
