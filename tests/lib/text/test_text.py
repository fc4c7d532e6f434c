import json
import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memoryreview.lib.text import alignment
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.cleaning import canonical, compact_json, parse_json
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


_TEXT = st.text(st.characters(codec="utf-8"))
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner),
)


@seeded
@given(_JSON)
@example({"\uffff": [1e16, 1e-5, 2**64], "\U00010000": 1})
@example({"\uffff": "".join(map(chr, range(0x2100))), "\U00010000": [-(2**63), True, None]})
def test_json_is_encoded_to_the_byte_as_the_standard_library_does(value):
    options = {"ensure_ascii": False, "separators": (",", ":")}
    assert canonical(value).decode() == json.dumps(value, sort_keys=True, **options)
    assert compact_json(value) == json.dumps(value, **options)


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


def changes(old, new):
    return [(piece.change, piece.text) for piece in diff(old, new) if piece.change != "same"]


def test_a_new_sentence_is_one_piece_though_it_repeats_the_words_of_the_next():
    old, added = "Be brief. Ask for the receipt before a refund.", "Then ask for the date of the order. "
    assert changes(old, old.replace("Ask", added + "Ask")) == [("added", added)]


def test_a_rewritten_sentence_is_not_split_at_a_chance_match():
    assert changes("Be polite to customers.", "Always escalate to managers.") == [
        ("removed", "Be polite to customers"),
        ("added", "Always escalate to managers"),
    ]


def test_a_new_column_in_a_long_repetitive_table_removes_nothing():
    chance = random.Random(0)
    rows = [chance.choices(["yes", "no"], k=7) for _ in range(1000)]
    old, new = ("".join(f"| {' | '.join(row[:width])} |\n" for row in rows) for width in (6, 7))
    assert {change for change, _ in changes(old, new)} == {"added"}


def test_small_edits_to_a_long_chinese_line_stay_small():
    chance = random.Random(0)
    start, middle, end = ("".join(chance.choices("用户喜欢在周末去爬山不游泳", k=6000)) for _ in range(3))
    assert changes(f"甲{start}乙{end}丙", f"丁{start}{middle}戊{end}") == [
        *(("removed", "甲"), ("added", "丁")),
        *(("removed", "乙"), ("added", f"{middle}戊")),
        ("removed", "丙"),
    ]


@pytest.mark.parametrize("sizes", [(300, 300), (300, 20), (20, 300)])
def test_a_diff_wider_than_its_window_spells_both_texts(sizes, monkeypatch):
    monkeypatch.setattr(alignment, "_WINDOW", 16)
    chance = random.Random(0)
    for letters in ("..,", ".;;", "!?"):
        old, new = "".join(chance.choices(".,", k=sizes[0])), "".join(chance.choices(letters, k=sizes[1]))
        pieces = diff(old, new)
        assert "".join(text for change, text in pieces if change != "added") == old
        assert "".join(text for change, text in pieces if change != "removed") == new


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
