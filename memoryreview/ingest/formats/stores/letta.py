"""The memory blocks of a Letta agent file (.af).

Older files hold one agent with its `core_memory`. Newer ones have separate lists of `agents` and `blocks`.
"""

from collections import Counter

from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.formats.stores.markdown import MAX_PASSAGE_LENGTH, Passage, passages
from memoryreview.ingest.formats.values import Json, as_list, as_object, optional_objects_in
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.ingest.text_files import parse_or_refusal
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.conversation import as_text
from memoryreview.vocabulary import Kind


def recognises(source: ImportSource) -> bool:
    # Affinity's documents have this suffix too.
    has_suffix = source.path.suffix.lower() == ".af" and source.head.lstrip().startswith(("{", '"'))
    return has_suffix or any(map(_is_agent_file, source.sample[:1]))


def _is_agent_file(file: Json) -> bool:
    blocks = [as_object(block) for block in as_list(file.get("blocks"))]
    is_newer = isinstance(file.get("agents"), list) and any({"label", "value"} <= {*each} for each in blocks)
    return is_newer or (isinstance(file.get("core_memory"), list) and "llm_config" in file)


def find(source: ImportSource) -> StoreItems:
    file = _load(source)
    agents = optional_objects_in(file, "agents") if "agents" in file else [file]
    owned = [
        (agent, block)
        for agent in agents
        for name in ("core_memory", "memory_blocks")
        for block in optional_objects_in(agent, name)
    ]
    owned += [(_owner(block, agents), block) for block in optional_objects_in(file, "blocks")]
    labels = Counter(as_text(block.get("label")) for _, block in owned)
    for agent, block in owned:
        # Block ids change with each export, so the label is used as the key.
        label = as_text(block.get("label"))
        key = label if labels[label] == 1 else f"{as_text(agent.get('name'))}/{label}"
        yield from _block(f"{source.name}, block {key}", key, block, agent)
    yield LeftOut(
        "messages of Letta agents", sum(len(optional_objects_in(agent, "messages")) for agent in agents)
    )
    yield LeftOut("tools of Letta agents", len(optional_objects_in(file, "tools")))


def _load(source: ImportSource) -> Json:
    values = [value for _, value in source.documents()]
    file = (
        values[0] if len(values) == 1 else next((each for each in values if isinstance(each, Refusal)), None)
    )
    # Some exports are encoded twice, as a JSON string.
    file = parse_or_refusal(file, max_size=len(file)) if isinstance(file, str) else file
    if isinstance(file, Refusal):
        raise Invalid(f"{file} If the file is cut off, export it again.") from file
    if not isinstance(file, dict) or not file.keys() & {"core_memory", "blocks"}:
        raise Invalid('A Letta agent file is one JSON object with "blocks" or "core_memory".')
    return file


def _owner(block: Json, agents: list[Json]) -> Json:
    listed = ((agent, agent.get("block_ids")) for agent in agents)
    return next((agent for agent, ids in listed if isinstance(ids, list) and block.get("id") in ids), {})


def _block(place: str, key: str, block: Json, agent: Json) -> StoreItems:
    text = as_text(block.get("value")).strip()
    if block.get("is_deleted") or not text:
        yield LeftOut("blocks that are deleted or empty")
        return
    condition = as_text(block.get("description")).strip() or as_text(block.get("label")).replace("_", " ")
    kind = Kind.FACT if block.get("label") in ("human", "user") else Kind.LESSON
    record = block | {"agent": agent.get("name")}
    if len(text) <= MAX_PASSAGE_LENGTH:
        yield EntryDraft(place, text, record, key=key, applies_when=condition, kind=kind)
        return
    for each in passages(text):
        if isinstance(each, Passage):
            path = " › ".join((condition, *each.headings))
            yield EntryDraft(f"{place}, line {each.line}", each.text, record, applies_when=path, kind=kind)
        else:
            yield each


FORMAT = store_format("letta", "a Letta agent file", recognises, find)
