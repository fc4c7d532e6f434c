"""A shop's back office. Its tools enforce six rules that their definitions do not mention."""

import re
from dataclasses import dataclass, field
from typing import Any

INSTRUCTIONS = "You run a shop's support desk. Do each request by calling a tool. Never ask questions."

_TOOLS = {
    "refund": ("Refund a payment.", {"payment": "integer", "amount": "number"}),
    "track_order": ("Show where an order is.", {"order": "string"}),
    "book_callback": ("Book a phone call to a customer.", {"customer": "integer", "date": "string"}),
    "set_country": ("Change a customer's country.", {"customer": "integer", "country": "string"}),
    "list_orders": ("List a customer's latest orders.", {"customer": "integer", "count": "integer"}),
    "claim_ticket": ("Assign a ticket to yourself.", {"ticket": "integer"}),
    "close_ticket": ("Close a ticket.", {"ticket": "integer"}),
    "check_stock": ("Show how many of an item are in stock.", {"item": "integer"}),
    "send_invoice": ("Email an invoice again.", {"invoice": "integer"}),
}
DEFINITIONS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {
                "type": "object",
                "properties": {argument: {"type": kind} for argument, kind in arguments.items()},
            },
        },
    }
    for name, (description, arguments) in _TOOLS.items()
]
_TYPES: dict[str, tuple[type, ...]] = {"integer": (int,), "number": (int, float), "string": (str,)}

Action = tuple[str, dict[str, Any]]


class ToolError(Exception):
    pass


@dataclass
class Desk:
    """The state of one episode."""

    done: list[Action] = field(default_factory=list)
    errors: int = 0

    def call(self, name: str, arguments: Any) -> str:
        try:
            _check_definition(name, arguments)
            self._check_rules(name, arguments)
        except ToolError as error:
            self.errors += 1
            return f"Error: {error}"
        self.done.append((name, arguments))
        return "OK"

    def _check_rules(self, name: str, arguments: dict[str, Any]) -> None:
        match name, arguments:
            case "refund", {"amount": amount} if amount % 1:
                raise ToolError(f"amount must be a whole number of cents, got {amount}")
            case "track_order", {"order": order} if not re.fullmatch(r"ORD-\d+", order):
                raise ToolError(f"no order {order}. Did you mean ORD-{re.sub('[^0-9]', '', order)}?")
            case "book_callback", {"date": date} if not re.fullmatch(r"\d\d\.\d\d\.\d{4}", date):
                raise ToolError(f"date must be DD.MM.YYYY, got '{date}'")
            case "set_country", {"country": country} if not re.fullmatch(r"[A-Z]{2}", country):
                raise ToolError(f"country must be a two-letter code, got '{country}'")
            case "list_orders", {"count": count} if count > 20:
                raise ToolError(f"count is {count}, but the maximum is 20")
            case "close_ticket", _ if ("claim_ticket", arguments) not in self.done:
                raise ToolError(f"ticket {arguments['ticket']} must be claimed before it is closed")


def _check_definition(name: str, arguments: Any) -> None:
    if name not in _TOOLS:
        raise ToolError(f"there is no tool {name}")
    wanted = _TOOLS[name][1]
    if not isinstance(arguments, dict) or arguments.keys() != wanted.keys():
        raise ToolError(f"the arguments are {' and '.join(wanted)}")
    for argument, kind in wanted.items():
        if type(arguments[argument]) not in _TYPES[kind]:
            raise ToolError(f"{argument} must be of type {kind}")
