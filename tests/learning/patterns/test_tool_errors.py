"""What counts as an error, which errors are the same, and what the recoveries are said to have in common."""

import json

import pytest

from memoryreview.learning.patterns.examples import general_error
from memoryreview.learning.patterns.fixes import common_fix
from memoryreview.learning.patterns.tool_errors import find_tool_errors
from memoryreview.lib.text.conversation import Turn
from memoryreview.lib.text.error_lines import error_line
from memoryreview.lib.text.tool_calls import tool_calls
from memoryreview.models import Episode
from tests.learning.tool_runs import bash, call, say


@pytest.mark.parametrize(
    ("result", "line"),
    [
        ("Error: no such order", "no such order"),
        ("[ERROR] disk is full", "disk is full"),
        (
            "<tool_use_error>Error: File has not been read yet.</tool_use_error>",
            "File has not been read yet.",
        ),
        ("ValueError: too many guests", "ValueError: too many guests"),
        ("Traceback (most recent call last):\n  File x\nKeyError: 'id'\n\n(Open file: x)", "KeyError: 'id'"),
        ("Exit code 1\nbuilding\nnpm ERR! Missing script: lint", "npm ERR! Missing script: lint"),
        ("compiling\n\x1b[31mlink failed\x1b[0m\nProcess exited with code 2", "link failed"),
        ("Exit code 3", "Exit code 3"),
        ("bash: line 1: jq: command not found", "bash: line 1: jq: command not found"),
        ("fatal: not a git repository", "fatal: not a git repository"),
        (
            "Your edit was not applied.\n\nERRORS:\n- E999 SyntaxError: unmatched ']'",
            "SyntaxError: unmatched ']'",
        ),
        ("HTTP 429 Too Many Requests", "HTTP 429 Too Many Requests"),
        ("Could not find [Nick Park].", "Could not find [Nick Park]."),
        ("错误：库存不足", "库存不足"),
        ({"error": {"code": "E_LOCKED", "message": "The ward is locked"}}, "E_LOCKED: The ward is locked"),
        ({"error": "not_found", "message": "No such bed"}, "not_found: No such bed"),
        ({"ok": False, "reason": "quota used up"}, "quota used up"),
        ({"errors": [{"message": "Unknown field"}]}, "Unknown field"),
        ({"status": 503, "detail": "Try later"}, "Try later"),
        ({"output": "make: no rule", "metadata": {"exit_code": 2}}, "make: no rule"),
        ("Errors: 0\nWarnings: 2", None),
        ("Error rate is 2% this week.", None),
        ("Exit code: 0\nerror: this line is only logged", None),
        ("3 passed, no errors", None),
        ("     1→class Error(Exception):", None),
        ("404 Main Street, Springfield", None),
        ("Status: 200", None),
        ("ERROR 2026-03-01 conveyor 4 jammed", None),
        ({"error": None, "status": "failed", "order": 7}, None),
        ({"status": [], "exit_code": 0}, None),
        ("", None),
    ],
)
def test_an_error_and_its_line(result, line):
    assert (
        error_line(Turn("tool", result if isinstance(result, str) else json.dumps(result), "result")) == line
    )


def found(messages, subject=None):
    episode = Episode(messages=messages, subject=subject)
    return list(find_tool_errors(episode, tool_calls(episode.turns)))


@pytest.mark.parametrize("flag", [{"is_error": True}, {"status": "error"}, {"error": True}])
def test_a_result_that_is_flagged_is_an_error_whatever_it_says(flag):
    assert [each.text for _, _, each in found(call("book", {}, "No rooms left", **flag))] == ["No rooms left"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("order A-17 is locked", "order 99120 is locked", True),
        ("lot ORD-XKCD is held by Zoë Müller", "lot ORD-QQ is held by Ana", True),
        ("no customer cus_NffrFe here", "no customer cus_AAbbCc here", True),
        ("cannot open /srv/a/b.txt", "cannot open C:\\data\\x.csv", True),
        ("a@b.org was seen at 2026-01-02T10:00:00Z", "zed@c.de was seen at 2025-11-30 08:15", True),
        ("no match for 'red hat'. Try: ['a', 'b']", "no match for 'x'. Try: []", True),
        ("订单12345不存在", "订单777不存在", True),
        ("Anna Berg has no consent on file", "Omar van der O'Neil has no consent on file", True),
        ('column "amount" does not exist', 'column "owner" does not exist', False),
        ("amount must be positive", "amount must be whole", False),
        ("declined by the bank: CARD_EXPIRED", "declined by the bank: NO_FUNDS", False),
        ("HTTP 404 Not Found", "HTTP 429 Too Many Requests", False),
        ("request failed with status 404", "request failed with status 500", False),
    ],
)
def test_which_errors_are_the_same(one, other, same):
    signatures = {found(call("tool", {}, f"Error: {text}"))[0][0] for text in (one, other)}
    assert len(signatures) == (1 if same else 2)


def test_an_error_that_repeats_an_argument_or_the_subject_is_the_same_for_everyone():
    runs = [
        (call("find", {"shelf": shelf}, f"Error: {who} may not use {shelf}"), who)
        for shelf, who in (("north attic", "kim"), ("cellar", "lee"))
    ]
    assert len({found(*run)[0][0] for run in runs}) == 1


@pytest.mark.parametrize(
    ("command", "output", "tool"),
    [
        ("cd app && CI=1 ./bin/pytest -x | tail", "1 failed", "pytest"),
        ("git pull; yarn build", "sh: yarn: not found", "yarn"),
    ],
)
def test_a_shell_commands_program_counts_as_the_tool(command, output, tool):
    assert found(bash(command, output, is_error=True))[0][1] == tool


def test_results_find_their_calls_when_calls_are_made_together():
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("a", "b")]
    results = [
        {"type": "tool_result", "tool_use_id": name, "content": text}
        for name, text in (("b", "Error: no"), ("a", "ok"))
    ]
    ((_, tool, occurrence),) = found(
        [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    )
    assert (tool, occurrence.step) == ("b", 1)


def examples(*runs, subjects=()):
    occurrences = [found(run)[0][2] for run in runs]
    for number, each in enumerate(occurrences):
        each.pk, each.task_key, each.subject = number, str(number), subjects[number] if subjects else None
    return occurrences


def retried(before, after, error="Error: it is not valid", between=()):
    return [
        *call("book", {"hall": 1} | before, error),
        *between,
        *call("book", {"hall": 1} | after, "Booked."),
    ]


def changed(name, *pairs, **options):
    return [retried({name: before}, {name: after}, **options) for before, after in pairs]


@pytest.mark.parametrize(
    ("runs", "fix"),
    [
        (
            changed("fee", (12.5, 1250), (3, 300)),
            "multiply `fee` by 100 (12.5 becomes 1250, and 3 becomes 300)",
        ),
        (
            changed("day", ("03/25/2026", "2026-03-25"), ("11/02/2026", "2026-11-02")),
            "write `day` like `YYYY-MM-DD`, not `NN/NN/NNNN`",
        ),
        (
            changed("code", ("7731", "SKU-7731"), ("1208", "SKU-1208")),
            "write `code` like `SKU-NNNN`, not `NNNN`",
        ),
        (changed("land", ("de", "DE"), ("fr", "FR")), "write `land` in upper case"),
        (changed("seats", ("4", 4), ("9", 9)), "write `seats` without quotes"),
        (changed("size", (80, 50), (120, 50)), "set `size` to `50`"),
        (changed("size", (80, 33), (120, 47)), "choose a smaller `size`"),
        (changed("name", ("Kim", "Ana"), ("Lee", "Bob")), "choose a different `name`"),
        (
            changed(
                "land", ("Peru", "PE"), ("Germany", "DE"), error="Error: land must be a short code, got that"
            ),
            "`land` must be a short code",
        ),
        (
            changed("size", (0, 3), (-1, 4), error="Error: size must be positive and not zero, not that"),
            "`size` must be positive and not zero",
        ),
        (
            [retried({"n": n * 7}, {"n": n - 1}, f"Error: n must be under {n}") for n in (20, 30)],
            "choose a smaller `n`",
        ),
        (changed("query", ("red wool hat", "wool hat"), ("big blue car", "a car")), None),
        (
            changed(
                "sql",
                *[(f"SELECT fee FROM {t}", f"SELECT cents FROM {t}") for t in "ab"],
                error="Error: no fee",
            ),
            "write `cents` instead of `fee` in `sql`",
        ),
        ([retried({}, {"a": 1, "b": 2, "c": 3})] * 2, "set `a` to `1`, set `b` to `2` and set `c` to `3`"),
        ([retried({}, {"unit": "kg"})] * 2, "set `unit` to `kg`"),
        ([retried({}, {"pin": "48213"})] * 2, "include `pin`"),
        ([retried({"debug": True}, {})] * 2, "leave out `debug`"),
        ([retried({}, {}, between=call("verify", {}, "ok"))] * 2, "call `verify` first"),
        ([retried({}, {})] * 2, "try it once more, unchanged"),
        (
            changed("card", ("mine", "card_81"), between=call("wallet", {}, "card_81")) * 2,
            "call `wallet` first, and take `card` from its result",
        ),
        (
            [retried({"pay": [1, n]}, {"pay": [1, 9]}, "Error: wrong, the total is 10") for n in (2, 3)],
            "make the `pay[]` values add up to the total",
        ),
        (
            [retried({"n": n * 7}, {"n": n}, f"Error: the limit is {n}") for n in (2, 3)],
            "set `n` to what the error gives after “the limit is”",
        ),
        (
            [
                bash(f"python {name}.py", "no", is_error=True) + bash(f"python3 {name}.py", "")
                for name in "ab"
            ],
            "use `python3` instead of `python`",
        ),
        (
            [
                bash(f"pytest {name}", "no", is_error=True) + bash(f"uv run pytest {name}", "")
                for name in "ab"
            ],
            "run it with `uv run`",
        ),
        (
            [bash("npm test", "no", is_error=True) + bash("npm ci", "") + bash("npm test", "")] * 2,
            "run `npm ci` first",
        ),
        (
            [
                bash("make", "no", is_error=True)
                + call("Edit", {}, "ok")
                + bash("git diff", "")
                + bash("make", "")
            ]
            * 2,
            None,
        ),
        (
            [
                call("book", {"hall": n, "day": n}, "Error: no")
                + say("user", "Another.")
                + call("book", {"hall": 7, "day": 8}, "ok")
                for n in (1, 2)
            ],
            None,
        ),
    ],
)
def test_what_the_recoveries_have_in_common(runs, fix):
    assert str(common_fix(examples(*runs))) == str(fix)


def test_a_value_is_repeated_only_if_it_is_no_one_persons():
    runs = changed("fee", (12.5, 1250), (3, 300), (4, 400), error="Error: account 48213 takes 2 decimals")
    assert general_error(examples(*runs, subjects="abc")) == "account <number> takes 2 decimals"
    assert general_error(examples(*runs, subjects="aab")) == "account <number> takes <number> decimals"
    assert str(common_fix(examples(*runs, subjects="abc"))) == "multiply `fee` by 100"


@pytest.mark.parametrize(
    "arguments",
    ["", "[1", '{"a": NaN}', '{"a": 1e999}', '{"a": 1' + "0" * 400 + "}", '"\\ud800"', "[" * 5000],
)
def test_odd_arguments_are_read_as_far_as_they_can_be(arguments):
    failed, worked = call("t", {}, "Error: bad"), call("t", {"a": 5}, "ok")
    failed[0]["tool_calls"][0]["function"]["arguments"] = arguments
    (occurrence,) = examples(failed + worked)
    common_fix([occurrence])
    assert json.loads(json.dumps(occurrence.details, allow_nan=False, ensure_ascii=False).encode())[
        "recovery"
    ]
