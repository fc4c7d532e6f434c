"""Made-up runs of an agent with tools, spread over a year. A quarter meet an error, and some a correction."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.speed.corpus import Corpus

FAMILY = "desk"
_TOOLS = ("get_order", "refund", "reship", "change_address", "apply_coupon", "close_ticket")
_ERRORS = (
    "order {order} is locked",
    "amount {amount} must be in cents",
    "no open ticket for {order}",
    "the limit of {amount} a day has been reached",
    "the warehouse did not answer in {amount} ms",
)
_START, _SPAN = datetime(2026, 1, 1, tzinfo=UTC), timedelta(days=360)


def tool_run(corpus: Corpus, number: int, total: int) -> dict[str, Any]:
    chance = corpus.chance
    order, amount, tool = f"A-{chance.randrange(10**7)}", chance.randrange(1, 500), chance.choice(_TOOLS)
    asked, answered, objection = corpus.sentences(3)
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"{asked}, about order {order}"}]
    if failed := chance.random() < 0.25:
        error = chance.choice(_ERRORS).format(order=order, amount=amount)
        messages += _call(tool, {"order": order, "amount": amount}, f"Error: {error}")
    messages += _call(tool, {"order": order, "amount": amount * 100}, "Done.")
    messages.append({"role": "assistant", "content": answered.replace("?", "")})
    if chance.random() < 0.02:
        messages.append({"role": "user", "content": f"That's wrong, {objection}"})
    return {
        "family": FAMILY,
        "subject": f"customer-{chance.randrange(50_000)}",
        "messages": messages,
        "outcome": "failure" if chance.random() < (0.6 if failed else 0.1) else "success",
        "occurred_at": (_START + _SPAN * (number / total)).isoformat(),
    }


def _call(tool: str, arguments: dict[str, Any], result: str) -> list[dict[str, Any]]:
    call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
