"""mem0, LangGraph's SqliteStore and Areev, searched in their own process. It runs in the peers' environment.

The first line of standard input is the memories, and each later one a list of queries. It answers each
list with the milliseconds that every search took. With the argument `turns`, only mem0 runs, and each query
comes with the messages that it is to add after the search.
"""

import json
import os
import sqlite3
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

# As many dimensions as all-MiniLM-L6-v2. mem0's default model has four times as many, and is slower for it.
DIMENSIONS = 384
TOP = 10
TURNS = sys.argv[1:] == ["turns"]

Search = Callable[[str], list[Any]]


def embed(text: str) -> list[float]:
    """Return a cheap stub embedding. It is all positive, so no result falls below mem0's threshold."""
    return np.random.default_rng(zlib.crc32(text.encode())).random(DIMENSIONS).tolist()


class Stub:
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return embed(text)


def mem0(texts: list[str], folder: str) -> Search:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, OPENAI_API_KEY="unused")
    from mem0 import Memory

    vectors = {"path": f"{folder}/qdrant", "embedding_model_dims": DIMENSIONS}
    memory = Memory.from_config(
        {"vector_store": {"provider": "qdrant", "config": vectors}, "history_db_path": f"{folder}/history.db"}
    )
    memory.embedding_model = Stub()
    memory.db.connection.execute("PRAGMA journal_mode=WAL")
    memory.add([{"role": "user", "content": text} for text in texts], agent_id="family-0", infer=False)

    def search(query: str) -> list[Any]:
        return memory.search(query, filters={"agent_id": "family-0"}, top_k=TOP)["results"]

    def turn(request: Any) -> list[Any]:
        query, episode = request
        found = search(query)
        memory.add(episode, run_id=str(time.time_ns()), infer=False)
        return found

    return turn if TURNS else search


def areev(texts: list[str], folder: str) -> Search:
    """With no embedder, it ranks by BM25."""
    from areev import Areev

    store = Areev(f"{folder}/areev.db", ns="family-0", telemetry="off")
    facts = ({"subject": f"lesson-{n}", "relation": "says", "object": text} for n, text in enumerate(texts))
    store.add_batch(json.dumps([{"grain_type": "fact", "fields": fact} for fact in facts]))
    return lambda query: json.loads(store.search(query, k=TOP))


def langgraph(texts: list[str], folder: str) -> Search:
    from langgraph.store.base import PutOp
    from langgraph.store.sqlite import SqliteStore

    database = sqlite3.connect(f"{folder}/store.db", check_same_thread=False, isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    index = {"dims": DIMENSIONS, "embed": lambda batch: list(map(embed, batch)), "text_fields": ["text"]}
    (store := SqliteStore(database, index=index)).setup()
    for start in range(0, len(texts), 500):
        batch = enumerate(texts[start : start + 500], start)
        store.batch([PutOp(("family-0",), str(number), {"text": text}) for number, text in batch])
    return lambda query: store.search(("family-0",), query=query, limit=TOP)


def refuse_the_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError("The peers may reach no network.")


def milliseconds(search: Search, query: str) -> float:
    start = time.perf_counter()
    found = search(query)
    spent = 1000 * (time.perf_counter() - start)
    if len(found) != TOP:
        raise RuntimeError(f"A peer found {len(found)} memories.")
    return spent


def main() -> None:
    sys.addaudithook(refuse_the_network)
    texts = json.loads(input())
    with tempfile.TemporaryDirectory() as folder:
        searches = {f"mem0 {version('mem0ai')}": mem0(texts, folder)}
        if not TURNS:
            searches[f"LangGraph SqliteStore {version('langgraph-checkpoint-sqlite')}"] = langgraph(
                texts, folder
            )
            searches[f"Areev {version('areev')}"] = areev(texts, folder)
        for queries in map(json.loads, sys.stdin):
            times = {
                name: [milliseconds(search, query) for query in queries] for name, search in searches.items()
            }
            print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
