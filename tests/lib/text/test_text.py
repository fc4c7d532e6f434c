import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.cleaning import canonical, parse_json
from memoryreview.lib.text.conversation import first_user_text, turns
from memoryreview.lib.text.diff import diff
from memoryreview.lib.text.terms import terms
from memoryreview.recall.examples import shorten

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
prose = st.text("ab .\n\r山é\u0301🙂", max_size=60)
keys = st.sampled_from(["role", "type", "content", "text", "tool_calls", "function", "name", "id", "output"])
words = st.sampled_from(["user", "tool", "tool_use", "tool_result", "thinking", "image"])
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
    max_leaves=6,
)


def test_the_canonical_form_never_changes():
    assert canonical({"b": [1.0, None], "a": "山\n"}) == '{"a":"山\\n","b":[1.0,null]}'.encode()


def test_an_escaped_backslash_is_not_mistaken_for_nul():
    assert parse_json(r'["\\u0000", "\u0000"]') == ["\\u0000", "\ufffd"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The user's Refunds", ["user", "refund"]),
        ("Straße ØL", ["strass", "ol"]),
        ("用iPhone爬山", ["用", "iphon", "爬", "山", "爬山"]),
        ("7" * 500, ["7" * 100]),
        ("?! …", []),
    ],
)
def test_text_is_split_into_folded_terms(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("a" * 10, 3), ("山" * 10, 15), ("a", 1)])
def test_the_estimate_is_as_documented(text, tokens):
    assert estimate_tokens(text) == tokens


@seeded
@given(prose, st.integers(0, 40))
def test_a_clipped_text_fits_and_one_that_fits_is_left_alone(text, tokens):
    clipped = clip(text, tokens)
    assert estimate_tokens(clipped) <= tokens
    assert text.startswith(clipped.removesuffix("…"))
    assert (clipped == text) == (estimate_tokens(text) <= tokens)


@seeded
@given(st.lists(prose, max_size=30), st.integers(0, 300))
def test_shortened_steps_fit(lines, tokens):
    assert estimate_tokens("\n".join(shorten(lines, tokens))) <= tokens


@pytest.mark.parametrize(("sizes", "total", "cap"), [([1, 10, 10], 11, 5), ([1, 2], 9, 2), ([], 5, 0)])
def test_the_small_keep_theirs_and_the_large_share_the_rest(sizes, total, cap):
    assert fair_share(sizes, total) == cap


@seeded
@given(prose, prose)
def test_a_diff_spells_both_texts(old, new):
    pieces = diff(old, new)
    assert "".join(piece.text for piece in pieces if piece.change != "added") == old
    assert "".join(piece.text for piece in pieces if piece.change != "removed") == new


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [("A. Bee. C.", "A. Bed. C.", ["Bee", "Bed"]), ("喜欢爬山", "喜欢登山", ["爬", "登"])],
)
def test_a_diff_marks_words_or_characters(old, new, changed):
    assert [piece.text for piece in diff(old, new) if piece.change != "same"] == changed


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {
                "role": "assistant",
                "tool_calls": [{"id": "1", "function": {"name": "note", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": "1", "content": "Saved"},
        ),
        (
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "note", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Saved"}]},
        ),
        (
            {"type": "function_call", "call_id": "1", "name": "note", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "Saved"},
        ),
    ],
    ids=["OpenAI chat", "Anthropic", "OpenAI responses"],
)
def test_the_evidence_shows_who_said_each_line(call, result):
    messages = [call, result, *({"role": role, "content": "I drink tea"} for role in ("user", "assistant"))]
    assert [(turn.speaker, turn.kind, turn.tool, turn.text) for turn in turns(messages)] == [
        ("assistant", "call", "note", "{}"),
        ("tool", "result", "note", "Saved"),
        ("user", "speech", "", "I drink tea"),
        ("assistant", "speech", "", "I drink tea"),
    ]
    assert first_user_text(messages) == "I drink tea"


@seeded
@given(st.lists(st.dictionaries(keys, values), max_size=3))
def test_malformed_messages_still_read_as_text(messages):
    assert all(
        isinstance(part, str) for turn in turns(messages) for part in (turn.speaker, turn.text, turn.tool)
    )
