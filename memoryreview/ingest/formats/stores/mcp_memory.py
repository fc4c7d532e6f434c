"""The MCP memory server's knowledge graph: its file of JSON lines, or what one of its tools returned."""

from memoryreview.client.scopes import ALWAYS
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import (
    EntryDraft,
    MayBePartial,
    StoreItems,
    personal_kind,
    store_format,
)
from memoryreview.ingest.formats.values import Json, as_list, as_object, optional_objects_in
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text
from memoryreview.vocabulary import Kind

_ENTITY = {"name", "entityType", "observations"}
_RELATION = {"from", "to", "relationType"}
# The prompt that the server's README suggests gives the user this name.
_USER = "default_user"


def recognises(source: ImportSource) -> bool:
    return any(
        (record.get("type") == "entity" and record.keys() >= _ENTITY)
        or (record.get("type") == "relation" and record.keys() >= _RELATION)
        or any(as_object(each).keys() >= _ENTITY for each in as_list(record.get("entities"))[:1])
        for record in source.sample
    )


def find(source: ImportSource) -> StoreItems:
    for place, record in plain_text.objects_of(source):
        if record.get("type") == "entity":
            yield from _observations(place, record)
        elif record.get("type") == "relation":
            yield _relation(place, record)
        elif "entities" in record:
            yield from _tool_result(place, record)
        else:
            yield LeftOut("records that are neither an entity nor a relation")
            yield MayBePartial("it has records that were not understood")


def _tool_result(place: str, graph: Json) -> StoreItems:
    yield MayBePartial("the memory server's search_nodes and open_nodes answer just as its read_graph does")
    for position, entity in enumerate(optional_objects_in(graph, "entities"), 1):
        yield from _observations(f"{place}, entity {position}", entity)
    for position, relation in enumerate(optional_objects_in(graph, "relations"), 1):
        yield _relation(f"{place}, relation {position}", relation)


def _observations(place: str, entity: Json) -> StoreItems:
    name, observations = _text(place, entity, "name"), entity.get("observations")
    if not isinstance(observations, list) or not all(isinstance(each, str) for each in observations):
        raise Invalid(f'An entity\'s "observations" is a list of strings. One is not: {place}.')
    if not observations:
        yield LeftOut("entities with no observations")
    # "Deploys on Tuesdays" means nothing without its entity.
    about = f"{name} ({kind})" if (kind := as_text(entity.get("entityType")).strip()) else name
    for position, observation in enumerate(observations, 1):
        if not observation.strip():
            yield LeftOut("empty observations")
            continue
        yield EntryDraft(
            f"{place}, observation {position}",
            f"{about}: {observation.strip()}",
            entity,
            raw=as_text(entity | {"observations": [observation]}),
            kind=personal_kind(observation),
            applies_when=_condition(name),
        )


def _relation(place: str, relation: Json) -> EntryDraft:
    start, verb, end = (_text(place, relation, field) for field in ("from", "relationType", "to"))
    return EntryDraft(
        place,
        f"{start} {verb.replace('_', ' ')} {end}",
        relation,
        raw=as_text(relation),
        kind=Kind.FACT,
        applies_when=_condition(start, end),
    )


def _condition(*names: str) -> str:
    others = [name for name in dict.fromkeys(names) if name != _USER]
    return f"The task involves {' or '.join(others)}." if others else ALWAYS


def _text(place: str, record: Json, field: str) -> str:
    if not isinstance(value := record.get(field), str) or not value.strip():
        raise Invalid(f'An entity or a relation needs text in its "{field}". One has none: {place}.')
    return value.strip()


FORMAT = store_format("mcp-memory", "the MCP memory server's graph", recognises, find)
