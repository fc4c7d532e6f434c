"""Queries that the ORM compiles once. On recall's path, compiling one costs far more than running it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, QuerySet

Rows = list[Any]
# Both databases' drivers take these as they are. A tuple is for `__in`, and is never empty.
Argument = str | int | None | tuple[str, ...]


class _Blank(Expression):
    """Stands in the query for one argument: the value or the values at these positions."""

    def __init__(self, positions: range) -> None:
        super().__init__(Field())
        self.positions = positions

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return f"({', '.join(['%s'] * len(self.positions))})", list(map(_Position, self.positions))


class _Position(int):
    """Among a statement's parameters, one that is filled in at each run."""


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
        watched = connection.queries_logged or connection.execute_wrappers
        if connection.vendor == "sqlite" and connection.connection and not watched:
            # Django's cursor takes longer than SQLite's whole answer.
            with connection.wrap_database_errors:
                return list(connection.connection.execute(self.sqlite_sql, values))
        with connection.cursor() as cursor:
            return list(cursor.execute(self.sql, values).fetchall())

    @cached_property
    def sqlite_sql(self) -> str:
        return self.sql % (("?",) * len(self.parameters))


def prepared(query: Callable[..., QuerySet[Any, Any]]) -> Callable[..., Rows]:
    """For a function that returns a `values_list`, and does nothing with its arguments but filter by them."""

    @lru_cache(maxsize=64)
    def statement(shape: tuple[range | None, ...]) -> _Statement:
        compiler = query(*(place and _Blank(place) for place in shape)).query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column for column, *_ in compiler.select])
        return _Statement(compiler, sql, tuple(parameters), converters)

    def run(*arguments: Argument) -> Rows:
        values: list[Any] = []
        return statement(tuple(_place(argument, values) for argument in arguments)).rows(values)

    return run


def _place(argument: Argument, values: list[Any]) -> range | None:
    """Adds it to the values, and says where. None and a tuple's length change the SQL itself."""
    if argument is None:
        return None
    start = len(values)
    values += argument if isinstance(argument, tuple) else [argument]
    return range(start, len(values))
