"""A LangGraph store. A read returns approved memory, and a put becomes a proposal."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from posixpath import dirname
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

from memoryreview.adapters.langgraph_items import (
    FAMILY,
    SUBJECT,
    Layout,
    Namespace,
    Scope,
    belongs_to,
    is_hashed,
    locate,
    matches,
    parse_path,
    path_for,
    to_text,
    to_value,
)
from memoryreview.adapters.langmem_values import has_random_key, split_conditions, with_conditions
from memoryreview.client import Client, File, NotFound
from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import squash
from memoryreview.vocabulary import EVERY_FAMILY

__all__ = ["ReviewedStore"]

_REVIEW, _LONG_KEY = "_review", "_key"
_CONDITIONS = ("kind", "applies_when", "not_when", "invalid_if", "confidence")
_PROPOSED = (*_CONDITIONS, "rationale", "sources")
_RETURNED = (*_CONDITIONS, "memory", "version")
# The store's caller sets the limit, so recall is asked only for its order.
_NO_BUDGET = 10**9
# langmem puts its extractions from several threads, and two of them may be equal.
_FILING = threading.Lock()


class ReviewedStore(BaseStore):
    """A LangGraph store whose writes are reviewed.

    `layouts` say which of a namespace's first labels name the family and the subject.

    Stores with the same token and `session` share one pending proposal for each key.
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
    """Caches each scope's files for one batch only, so that a revert takes effect from the next call."""

    def __init__(self, client: Client, layouts: list[Layout], session: str) -> None:
        self._client, self._layouts, self._session = client, layouts, session
        self._listed: dict[Scope, list[tuple[SearchItem, File]]] = {}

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
        for scope in self._scopes(prefix):
            under = [pair for pair in self._items(scope) if pair[0].namespace[: len(prefix)] == prefix]
            ranks = self._ranks(scope, op.query) if op.query and under else {}
            found += [(ranks.get(file.memory, limits.RECALL_ITEMS), item) for item, file in under]
        ranked = [item for _, item in sorted(found, key=lambda pair: pair[0])]
        return [item for item in ranked if matches(item.value, op.filter or {})][op.offset :][: op.limit]

    def _ranks(self, scope: Scope, query: str) -> dict[str | None, int]:
        recalled = self._client.recall(scope.family, query, subject=scope.subject, budget_tokens=_NO_BUDGET)
        return {memory.id: rank for rank, memory in enumerate(recalled.memories)}

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(each.path) for each in conditions if each.match_type == "prefix"), ())
        held = {item.namespace for scope in self._scopes(prefix) for item, _ in self._items(scope)}
        wanted = {
            each[: op.max_depth] for each in held if all(_matches_condition(each, one) for one in conditions)
        }
        return sorted(wanted)[op.offset :][: op.limit]

    def _put(self, op: PutOp) -> None:
        scope = self._locate(op.namespace)
        found = self._find(scope, op.namespace, op.key)
        file = found[1] if found else None
        path = file.path if file else path_for(tuple(op.namespace[len(scope.root) :]), op.key)
        fields: dict[str, Any] = {"subject": scope.subject, "subject_only": True, "session": self._session}
        if op.value is None:
            with suppress(NotFound):
                self._client.delete_file(scope.family, path, **fields)
            return
        given = {name: each for name, each in op.value.items() if name != _REVIEW}
        value, conditions = split_conditions(given, file, to_value(file.text) if file else {})
        text = to_text(value | {_LONG_KEY: op.key} if is_hashed(path) else value)
        fields |= conditions | _proposal_fields(op.value, file)
        is_extraction = file is None and has_random_key(op.key, value)
        with _FILING if is_extraction else nullcontext():
            if not (is_extraction and self._is_filed(scope, path, text, conditions)):
                self._client.write_file(scope.family, path, text, **fields)

    def _is_filed(self, scope: Scope, path: str, text: str, conditions: Mapping[str, Any]) -> bool:
        """Return whether the namespace has this text under another key, approved or waiting."""
        files = self._client.files(
            scope.family, subject=scope.subject, subject_only=True, session=self._session
        )
        prose = {name: squash(each) for name, each in conditions.items() if isinstance(each, str)}
        return all(each.path != path for each in files) and any(
            each.state != "deleting"
            and dirname(each.path) == dirname(path)
            and squash(each.text) == squash(text)
            and all(squash(getattr(each, name)) == condition for name, condition in prose.items())
            for each in files
        )

    def _locate(self, namespace: Namespace) -> Scope:
        if scope := locate(self._layouts, tuple(namespace)):
            return scope
        patterns = ", ".join(layout.pattern for layout in self._layouts)
        raise InvalidNamespaceError(
            f"The namespace {namespace} fits none of this store's layouts: {patterns}."
        )

    def _scopes(self, prefix: Namespace) -> Iterator[Scope]:
        """Yield the scopes under a prefix. A subject's memory is included only if the prefix names them."""
        for layout in self._layouts:
            named = layout.match(prefix)
            if named is None or (SUBJECT in layout.labels and SUBJECT not in named):
                continue
            for family in [named[FAMILY]] if FAMILY in named else self._families(named.get(SUBJECT)):
                scope = layout.scope_for(named | {FAMILY: family})
                # Skip this scope if an earlier layout takes every namespace in it.
                deeper = scope.root + prefix[len(scope.root) :]
                if "*" in deeper or locate(self._layouts, deeper) == scope:
                    yield scope

    def _families(self, subject: str | None) -> list[str]:
        return sorted({memory.family for memory in self._client.memories(subject=subject)} - {EVERY_FAMILY})

    def _find(self, scope: Scope, namespace: Namespace, key: str) -> tuple[SearchItem, File] | None:
        wanted = tuple(namespace), key
        return next((pair for pair in self._items(scope) if (pair[0].namespace, pair[0].key) == wanted), None)

    def _items(self, scope: Scope) -> list[tuple[SearchItem, File]]:
        if scope not in self._listed:
            files = self._client.files(scope.family, subject=scope.subject, subject_only=True)
            self._listed[scope] = [(self._item(scope, file), file) for file in files]
        return self._listed[scope]

    def _item(self, scope: Scope, file: File) -> SearchItem:
        value = to_value(file.text)
        stored_key = str(value.pop(_LONG_KEY, "")) if is_hashed(file.path) else None
        folders, key = parse_path(file.path, stored_key)
        # Subjects stay isolated: the shared file "kim/notes.md" must not appear to be the subject kim's.
        if folders and not belongs_to(self._layouts, scope, folders):
            folders, key = (), file.path
        value = with_conditions(value, file)
        value[_REVIEW] = _review_fields(file)
        return SearchItem(scope.root + folders, key, value, file.updated_at, file.updated_at)


def _review_fields(file: File) -> dict[str, Any]:
    if file.state == "example":
        return {"status": "example"}
    fields = {name: value for name in _RETURNED if (value := getattr(file, name)) is not None}
    return fields | {"status": "unverified" if file.status == "tentative" else "approved"}


def _proposal_fields(value: Mapping[str, Any], file: File | None) -> dict[str, Any]:
    review = value.get(_REVIEW, {})
    if not isinstance(review, Mapping) or review.keys() - {*_PROPOSED, *_RETURNED, "status"}:
        raise ValueError(f"A value's {_REVIEW!r} must be a dict of any of: {', '.join(_PROPOSED)}.")
    fields = {name: review[name] for name in _PROPOSED if name in review}
    # A value that was read, changed and put back is proposed against the version that was read.
    if file and review.get("memory") == file.memory:
        fields["version"] = review.get("version")
    return fields


def _matches_condition(namespace: Namespace, condition: MatchCondition) -> bool:
    size = len(condition.path)
    labels = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return len(namespace) >= size and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=True)
    )
