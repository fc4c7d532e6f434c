"""Query helpers that several models share."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import CharField, ForeignKey, IntegerField, Model, Q, QuerySet, TextField
from django.utils import timezone

from memoryreview.lib.text.terms import fold
from memoryreview.models.projects import Family, Project

M = TypeVar("M", bound=Model)

_MAX_SEARCH_WORDS = 20
# Both databases limit the parameters of one query.
_VALUES_AT_A_TIME = 900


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


# Both database drivers accept these fields' Python values without conversion.
_UNCONVERTED_FIELDS = (CharField, TextField, IntegerField, ForeignKey)


def insert_many(rows: Sequence[Model], *, with_ids: bool = False) -> None:
    """Insert rows faster than `bulk_create` does.

    An automatic primary key is not read back, and is written only `with_ids`.
    """
    if not rows:
        return
    meta, connection = rows[0]._meta, connections[DEFAULT_DB_ALIAS]
    quote = connection.ops.quote_name
    fields = [field for field in meta.fields if with_ids or field is not meta.auto_field]
    columns = []
    for field in fields:
        values = map(attrgetter(field.attname), rows)
        prepare = partial(field.get_db_prep_save, connection=connection)
        columns.append(values if isinstance(field, _UNCONVERTED_FIELDS) else map(prepare, values))
    names, placeholders = (
        ", ".join(quote(str(field.column)) for field in fields),
        ", ".join(["%s"] * len(fields)),
    )
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(meta.db_table)} ({names}) VALUES ({placeholders})",
            list(zip(*columns, strict=True)),
        )
