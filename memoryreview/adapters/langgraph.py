"""A LangGraph store. A read gives approved memory, and a put becomes a proposal."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        InvalidNamespaceError,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )
except ModuleNotFoundError as error:
    raise ImportError("ReviewedStore needs LangGraph: pip install 'PATH_TO_CLONE[langgraph]'") from error

from memoryreview.adapters import store_names as names
from memoryreview.adapters.store_names import FAMILY, SUBJECT, Layout, Namespace, Place
from memoryreview.adapters.store_values import matches, to_text, to_value
from memoryreview.client import Client, File, NotFound
from memoryreview.lib import limits
from memoryreview.vocabulary import EVERY_FAMILY

__all__ = ["ReviewedStore"]

_REVIEW, _LONG_KEY = "_review", "_key"
_CONDITIONS = ("kind", "applies_when", "not_when", "invalid_if", "confidence")
_PROPOSED = (*_CONDITIONS, "rationale", "sources")
_TOLD = (*_CONDITIONS, "memory", "version")
# The store's caller sets the limit, so recall is asked only for its order.
_NO_BUDGET = 10**9


class ReviewedStore(BaseStore):
    """`layouts` say which of a namespace's first labels name the family and the subject.

    Stores with the same token and `session` share one waiting proposal for each key.
    """

    def __init__(
        self,
        client: Client,
        layouts: str | Sequence[str] = (f"{FAMILY}/{SUBJECT}", FAMILY),
        *,
        family: str | None = None,
        session: str = "langgraph",
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError("ReviewedStore takes a memoryreview Client, in async graphs too.")
        self._client, self._session = client, session
        self._layouts = [
            Layout(each, family) for each in ([layouts] if isinstance(layouts, str) else layouts)
        ]

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        batch = _Batch(self._client, self._layouts, self._session)
        return [batch.run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))


class _Batch:
    """Lists each place once, and forgets it afterwards, so that a revert holds from the next call."""

    def __init__(self, client: Client, layouts: list[Layout], session: str) -> None:
        self._client, self._layouts, self._session = client, layouts, session
        self._listed: dict[Place, list[tuple[SearchItem, File]]] = {}

    def run(self, op: Op) -> Result:
        match op:
            case GetOp():
                found = self._find(self._locate(op.namespace), op.namespace, op.key)
                return found[0] if found else None
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._namespaces(op)
            case PutOp():
                self._put(op)
                return None
        raise TypeError(f"This is not a store operation: {op!r}")

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, found = tuple(op.namespace_prefix), []
        for place in self._places(prefix):
            under = [pair for pair in self._items(place) if pair[0].namespace[: len(prefix)] == prefix]
            ranks = self._ranks(place, op.query) if op.query and under else {}
            found += [(ranks.get(file.memory, limits.RECALL_ITEMS), item) for item, file in under]
        ranked = [item for _, item in sorted(found, key=lambda pair: pair[0])]
        return [item for item in ranked if matches(item.value, op.filter or {})][op.offset :][: op.limit]

    def _ranks(self, place: Place, query: str) -> dict[str | None, int]:
        recalled = self._client.recall(place.family, query, subject=place.subject, budget_tokens=_NO_BUDGET)
        return {memory.id: rank for rank, memory in enumerate(recalled.memories)}

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(each.path) for each in conditions if each.match_type == "prefix"), ())
        held = {item.namespace for place in self._places(prefix) for item, _ in self._items(place)}
        wanted = {each[: op.max_depth] for each in held if all(_meets(each, one) for one in conditions)}
        return sorted(wanted)[op.offset :][: op.limit]

    def _put(self, op: PutOp) -> None:
        place = self._locate(op.namespace)
        found = self._find(place, op.namespace, op.key)
        file = found[1] if found else None
        path = file.path if file else names.path_for(tuple(op.namespace[len(place.root) :]), op.key)
        scope: dict[str, Any] = {"subject": place.subject, "subject_only": True, "session": self._session}
        if op.value is None:
            with suppress(NotFound):
                self._client.delete_file(place.family, path, **scope)
        else:
            value = {name: each for name, each in op.value.items() if name != _REVIEW}
            text = to_text(value | {_LONG_KEY: op.key} if names.is_hashed(path) else value)
            self._client.write_file(place.family, path, text, **scope, **_proposed(op.value, file))

    def _locate(self, namespace: Namespace) -> Place:
        if place := names.locate(self._layouts, tuple(namespace)):
            return place
        patterns = ", ".join(layout.pattern for layout in self._layouts)
        raise InvalidNamespaceError(
            f"The namespace {namespace} fits none of this store's layouts: {patterns}."
        )

    def _places(self, prefix: Namespace) -> Iterator[Place]:
        """Rule 7: a subject's memory is reached only by a prefix that names the subject."""
        for layout in self._layouts:
            named = layout.named(prefix)
            if named is None or (SUBJECT in layout.labels and SUBJECT not in named):
                continue
            for family in [named[FAMILY]] if FAMILY in named else self._families(named.get(SUBJECT)):
                place = layout.place(named | {FAMILY: family})
                # An earlier layout may have claimed all that could be found here.
                deeper = place.root + prefix[len(place.root) :]
                if "*" in deeper or names.locate(self._layouts, deeper) == place:
                    yield place

    def _families(self, subject: str | None) -> list[str]:
        return sorted({memory.family for memory in self._client.memories(subject=subject)} - {EVERY_FAMILY})

    def _find(self, place: Place, namespace: Namespace, key: str) -> tuple[SearchItem, File] | None:
        wanted = tuple(namespace), key
        return next((pair for pair in self._items(place) if (pair[0].namespace, pair[0].key) == wanted), None)

    def _items(self, place: Place) -> list[tuple[SearchItem, File]]:
        if place not in self._listed:
            files = self._client.files(place.family, subject=place.subject, subject_only=True)
            self._listed[place] = [(self._item(place, file), file) for file in files]
        return self._listed[place]

    def _item(self, place: Place, file: File) -> SearchItem:
        value = to_value(file.text)
        kept_key = str(value.pop(_LONG_KEY, "")) if names.is_hashed(file.path) else None
        folders, key = names.name_of(file.path, kept_key)
        # Rule 7: the shared file "kim/notes.md" must not pass for one of the subject kim's.
        if folders and not names.is_in(self._layouts, place, folders):
            folders, key = (), file.path
        value[_REVIEW] = _review(file)
        return SearchItem(place.root + folders, key, value, file.updated_at, file.updated_at)


def _review(file: File) -> dict[str, Any]:
    if file.state == "example":
        return {"status": "example"}
    told = {name: value for name in _TOLD if (value := getattr(file, name)) is not None}
    return told | {"status": "unverified" if file.status == "tentative" else "approved"}


def _proposed(value: Mapping[str, Any], file: File | None) -> dict[str, Any]:
    review = value.get(_REVIEW, {})
    if not isinstance(review, Mapping) or review.keys() - {*_PROPOSED, *_TOLD, "status"}:
        raise ValueError(f"A value's {_REVIEW!r} must be a dict of any of: {', '.join(_PROPOSED)}.")
    fields = {name: review[name] for name in _PROPOSED if name in review}
    # A value that was read, changed and put back is proposed against the version that was read.
    if file and review.get("memory") == file.memory:
        fields["version"] = review.get("version")
    return fields


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    labels = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(namespace) >= size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=True)
    )
