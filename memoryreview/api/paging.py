import re
from collections.abc import Callable
from functools import reduce
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from pydantic import BaseModel
from pydantic_core import to_json

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid
from memoryreview.schemas.filters import Page

M = TypeVar("M", bound=Model)
T = TypeVar("T")


class Items(BaseModel, Generic[T]):
    items: list[T]


class Listing(Items[T], Generic[T]):
    next: str | None


def paginate(rows: QuerySet[M], page: Page, serialize: Callable[[M], Any], *, by: str) -> dict[str, Any]:
    """Return one page, ordered by a unique number such as `-seq`, so that new rows never shift pages."""
    column = by.removeprefix("-")
    if (last := parse_cursor(page)) is not None:
        rows = rows.filter(**{f"{column}__{'gt' if column == by else 'lt'}": last})
    found = list(rows.order_by(by)[: page.limit + 1])
    shown = found[: page.limit]
    cursor = f"c{reduce(getattr, column.split('__'), shown[-1])}" if len(found) > len(shown) else None
    return {"items": [serialize(row) for row in shown], "next": cursor}


def in_pieces(page: dict[str, Any]) -> HttpResponseBase:
    """Answer with a page that may be huge. No other thread would run while it was encoded or copied whole."""
    items = [b"," * bool(position) + to_json(item) for position, item in enumerate(page["items"])]
    pieces = [b'{"items":[', *items, b'],"next":%s}' % to_json(page["next"])]
    length = sum(map(len, pieces))
    kind = StreamingHttpResponse if length > limits.MB else HttpResponse
    return kind(pieces, content_type="application/json", headers={"Content-Length": length})


def parse_cursor(page: Page) -> int | None:
    """Return the number of the last row on the previous page, or None on the first page."""
    if page.cursor is None:
        return None
    if not re.fullmatch(r"c[0-9]{1,18}", page.cursor):
        raise Invalid("This is not the `next` of an earlier page.", field="cursor")
    return int(page.cursor[1:])
