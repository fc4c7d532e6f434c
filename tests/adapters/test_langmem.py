"""langmem's own managers and tools, on a ReviewedStore."""

import ast
import asyncio
import json
import os
import re

import pytest
from pydantic import BaseModel

from memoryreview.adapters.langgraph import ReviewedStore
from tests.adapters.helpers import approve_all, recipe, waiting
from tests.client.frameworks.mock_model import isolated_model
from tests.standin import ToolCall

KIM = ("refunds", "kim")
SAID = {"messages": [{"role": "user", "content": "I prefer vouchers."}]}


class Lesson(BaseModel, extra="forbid"):
    """Something learnt."""

    advice: str
    applies_when: str
    confidence: float
    not_when: str | None = None


@pytest.fixture
def model(client, tmp_path):
    with isolated_model(tmp_path) as model:
        yield model


@pytest.fixture
def store(client):
    return ReviewedStore(client)


@pytest.fixture
def manage(model, store):
    from langchain_openai import ChatOpenAI
    from langmem import create_memory_store_manager

    return lambda **options: create_memory_store_manager(
        ChatOpenAI(model="mock"), namespace=KIM, store=store, **options
    )


def patching(path, change):
    """Answers with a change to the one existing memory that the manager shows."""

    def answer(messages):
        found = re.search(r"<instance id=(\w+) [^>]*>\n(.*?)\n</instance>", messages[0]["content"], re.DOTALL)
        old = ast.literal_eval(found[2])[path]
        patch = {"op": "replace", "path": f"/{path}", "value": change(old)}
        return ToolCall("PatchDoc", {"json_doc_id": found[1], "planned_edits": "Fix it.", "patches": [patch]})

    return answer


def test_the_recipe(model, client, world, live_server):
    os.environ.update(MEMORYREVIEW_URL=live_server.url, MEMORYREVIEW_TOKEN=world.agent.token)
    model.answer = lambda messages: ToolCall("Memory", {"content": "Prefers vouchers."})
    exec(recipe("how-to/adapters.md", "langmem"), {"MODEL": "mock"})
    (proposal,) = waiting(world)
    assert proposal["subject"] == "cust-4" and "Prefers vouchers." in proposal["text"]


def test_a_manager_sees_and_edits_a_plain_memory_with_its_conditions(manage, model, world):
    memory = world.memory("Kim likes cash.", subject="kim", applies_when="A refund is due.")
    model.answer = patching("content", lambda old: old.replace("cash", "vouchers"))
    manage().invoke(SAID)
    assert "Applies when: A refund is due." in json.dumps(model.requests[0])
    (proposal,) = waiting(world)
    assert (proposal["text"], proposal["applies_when"]) == ("Kim likes vouchers.", "A refund is due.")
    assert proposal["targets"][0]["memory"] == memory["id"]


def test_equal_extractions_are_filed_once_and_come_back_with_conditions(manage, model, world):
    manager = manage()
    for text in ("Prefers vouchers.", "prefers  vouchers."):
        model.answer = lambda messages, text=text: ToolCall("Memory", {"content": text})
        manager.invoke(SAID)
    asyncio.run(manager.ainvoke(SAID))
    assert len(waiting(world)) == 1
    approve_all(world)
    manager.invoke(SAID)
    (item,) = manager.search(query="vouchers")
    assert item.value.content == "Prefers vouchers.\nApplies when: A refund is due." and not waiting(world)
    model.answer = patching("content", lambda old: old.replace("A refund", "A web refund"))
    manager.invoke(SAID)
    (proposal,) = waiting(world)
    assert proposal["applies_when"] == "A web refund is due." and "Applies" not in proposal["text"]


def test_a_schemas_conditions_are_the_proposals(manage, model, world):
    world.memory("Kim likes tea.", subject="kim")
    manager, lesson = manage(schemas=[Lesson]), {"advice": "Offer a voucher.", "confidence": 0.7}
    model.answer = lambda messages: ToolCall("Lesson", lesson | {"applies_when": "Any order."})
    manager.invoke(SAID)
    (proposal,) = waiting(world)
    assert (proposal["applies_when"], proposal["confidence"]) == ("Any order.", 0.7)
    assert "Any order." not in proposal["text"]
    world.decide(proposal, edits={"applies_when": "A web order."})
    assert manager.search(query="voucher")[0].value == Lesson(**lesson, applies_when="A web order.")


def test_the_tools_file_once_and_a_manager_reads_what_they_wrote(manage, model, store, world):
    from langmem import create_manage_memory_tool, create_search_memory_tool

    for _ in range(3):
        create_manage_memory_tool(KIM, store=store).invoke({"content": "Prefers cash."})
    assert len(waiting(world)) == 1
    approve_all(world)
    (found,) = json.loads(create_search_memory_tool(KIM, store=store).invoke({"query": "cash"}))
    assert found["value"]["content"] == "Prefers cash."
    assert found["value"]["_review"]["applies_when"] == "A refund is due."
    model.answer = lambda messages: ToolCall("Memory", {"content": "Lives in Oslo."})
    manage().invoke(SAID)
    assert "Prefers cash." in json.dumps(model.requests[0]) and len(waiting(world)) == 1
