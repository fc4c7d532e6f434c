import pytest

from tests.ingest.conversations.reading import UUID, script
from tests.ingest.conversations.samples import chat, node

FORKED = {
    "a": node("root", "user", "Name a colour"),
    "new": node("a", "assistant", "Blue", create_time=20),
    "old": node("a", "assistant", "Red", create_time=10),
}


@pytest.mark.parametrize(("current", "answer"), [("old", "Red"), (None, "Blue"), ("deleted", "Blue")])
def test_the_branch_that_was_kept_is_read(read, current, answer):
    result = read(chat(current, **FORKED))
    assert script(result.episode) == ["user: Name a colour", f"assistant: {answer}"]
    assert result.left_out == {"messages on branches that were not kept": 1}
    assert result.episode.key == f"chatgpt:{UUID}"


def test_each_content_type_reads_as_text(read):
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    cited = {"content_references": [{"matched_text": "\ue200cite\ue201", "alt": "(a.org)"}]}
    conversation = chat(
        "f",
        a=node("root", "user", {"content_type": "user_editable_context", "user_instructions": "Be terse."}),
        b=node("a", "user", {"content_type": "multimodal_text", "parts": [picture, "What is it?"]}),
        c=node(
            "b",
            "assistant",
            {"content_type": "thoughts", "thoughts": [{"summary": "Look", "content": "Fur."}]},
        ),
        d=node("c", "tool", {"content_type": "tether_quote", "url": "a.org", "text": "Cats."}, "browser"),
        e=node("d", "assistant", {"content_type": "hologram", "shape": "cat"}),
        f=node("e", "assistant", "A cat \ue200cite\ue201", metadata=cited),
    )
    assert script(read(conversation).episode) == [
        "system: Be terse.",
        "user: [image]\nWhat is it?",
        "thinking: Look\nFur.",
        "result browser: a.org\nCats.",
        'assistant: {"shape": "cat"}',
        "assistant: A cat (a.org)",
    ]


def test_a_loop_is_refused(read):
    result = read(chat("a", a=node("b", "user", "Hi"), b=node("a", "assistant", "Hello")))
    assert result.errors == ["log.json, line 1: mapping: A message here is its own ancestor."]


def test_an_empty_conversation_is_counted(read):
    assert read(chat("root")).left_out == {"conversations that hold no message": 1}
