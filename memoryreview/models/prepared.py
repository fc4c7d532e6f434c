"""Queries that are compiled to SQL once and then reused.

In an agent's turn, compiling a queryset costs far more than running it. This module relies on Django's
compiler internals, so use it only to recall and to record, and plain querysets everywhere else.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet

M = TypeVar("M", bound=Model)
Rows = list[Any]
# Types that both database drivers accept without conversion. A tuple is for `__in`, and is never empty.
Argument = str | int | None | tuple[str, ...]


class _Placeholder(Expression):
    """Takes the place of one argument while the query is compiled."""

    def __init__(self, positions: range) -> None:
        super().__init__(Field())
        self.positions = positions

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return f"({', '.join(['%s'] * len(self.positions))})", list(map(_Position, self.positions))


class _Position(int):
    """An SQL parameter that is replaced, at each run, by the argument value at this position."""


@dataclass(frozen=True)
class _Statement:
    compiler: Any
    sql: str
    parameters: tuple[Any, ...]
    converters: dict[int, Any]

    def rows(self, values: list[Any]) -> Rows:
        filled = [values[each] if type(each) is _Position else each for each in self.parameters]
        rows = self._fetch(connections[DEFAULT_DB_ALIAS], filled)
        return (
            list(map(tuple, self.compiler.apply_converters(rows, self.converters)))
            if self.converters
            else rows
        )

    def _fetch(self, connection: Any, values: list[Any]) -> Rows:
        instrumented = connection.queries_logged or connection.execute_wrappers
        if connection.vendor == "sqlite" and connection.connection and not instrumented:
            # Django's cursor wrapper takes longer than SQLite takes to run the query.
            with connection.wrap_database_errors:
                return list(connection.connection.execute(self.sqlite_sql, values))
        with connection.cursor() as cursor:
            return list(cursor.execute(self.sql, values).fetchall())

    @cached_property
    def sqlite_sql(self) -> str:
        return self.sql % (("?",) * len(self.parameters))


def prepared(query: Callable[..., QuerySet[Any, Any]]) -> Callable[..., Rows]:
    """Decorate a function that returns a `values_list`, so that calling it returns the rows.

    The function may only filter by its arguments. It runs once for each shape of arguments: which of them are
    None, and how long each tuple is.
    """

    @lru_cache(maxsize=64)
    def statement(shape: tuple[range | None, ...]) -> _Statement:
        compiler = query(*(positions and _Placeholder(positions) for positions in shape)).query.get_compiler(
            DEFAULT_DB_ALIAS
        )
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        return _Statement(compiler, sql, tuple(parameters), converters)

    def run(*arguments: Argument) -> Rows:
        values: list[Any] = []
        return statement(tuple(_add_values(argument, values) for argument in arguments)).rows(values)

    return run


def _add_values(argument: Argument, values: list[Any]) -> range | None:
    """Append the argument to `values`, and return its positions there."""
    if argument is None:
        return None
    start = len(values)
    values += argument if isinstance(argument, tuple) else [argument]
    return range(start, len(values))


def instances(model: type[M], rows: Rows) -> list[M]:
    """Turn the rows of a plain `values_list()`, which has every column, into model instances."""
    names = [field.attname for field in model._meta.concrete_fields]
    return [model.from_db(DEFAULT_DB_ALIAS, names, row) for row in rows]
