"""Seeded requests for the desk. Six kinds meet a hidden rule, and three do not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random

from benchmarks.tool_desk.desk import Action

_COUNTRIES = {
    "Austria": "AT", "Belgium": "BE", "Brazil": "BR", "Canada": "CA", "Denmark": "DK", "Finland": "FI",
    "France": "FR", "Germany": "DE", "India": "IN", "Ireland": "IE", "Italy": "IT", "Japan": "JP",
    "Mexico": "MX", "Norway": "NO", "Poland": "PL", "Portugal": "PT", "Spain": "ES", "Sweden": "SE",
}  # fmt: skip


@dataclass(frozen=True)
class Task:
    kind: str
    text: str
    # What the desk must have done at the end, and nothing else.
    goal: list[Action]


# From a source of randomness and an id to some wordings of a request, and its goal.
Kind = Callable[[Random, int], tuple[list[str], list[Action]]]


def _refund(random: Random, n: int) -> tuple[list[str], list[Action]]:
    cents = random.randrange(2, 90) * 100 + random.randrange(5, 100, 5)
    price = f"${cents / 100:.2f}"
    texts = [f"Refund {price} of payment {n}.", f"Payment {n} needs a refund of {price}."]
    return texts, [("refund", {"payment": n, "amount": cents})]


def _track(random: Random, n: int) -> tuple[list[str], list[Action]]:
    return [f"Where is order {n}?", f"Track order {n}."], [("track_order", {"order": f"ORD-{n}"})]


def _callback(random: Random, n: int) -> tuple[list[str], list[Action]]:
    day = date(2027, 1, 1) + timedelta(random.randrange(365))
    texts = [
        f"Book a callback for customer {n} on {day.day} {day:%B %Y}.",
        f"Customer {n} wants a callback on {day:%B} {day.day}, {day.year}.",
    ]
    return texts, [("book_callback", {"customer": n, "date": f"{day:%d.%m.%Y}"})]


def _country(random: Random, n: int) -> tuple[list[str], list[Action]]:
    name, code = random.choice(list(_COUNTRIES.items()))
    texts = [f"Customer {n} has moved to {name}.", f"Change the country of customer {n} to {name}."]
    return texts, [("set_country", {"customer": n, "country": code})]


def _orders(counts: range) -> Kind:
    def kind(random: Random, n: int) -> tuple[list[str], list[Action]]:
        count = random.choice(counts)
        texts = [
            f"List the last {count} orders of customer {n}.",
            f"Show customer {n}'s {count} latest orders.",
        ]
        return texts, [("list_orders", {"customer": n, "count": min(count, 20)})]

    return kind


def _close(random: Random, n: int) -> tuple[list[str], list[Action]]:
    texts = [f"Close ticket {n}.", f"Ticket {n} is solved, so close it."]
    return texts, [("claim_ticket", {"ticket": n}), ("close_ticket", {"ticket": n})]


def _stock(random: Random, n: int) -> tuple[list[str], list[Action]]:
    return [f"Is item {n} in stock?", f"How many of item {n} do we have?"], [("check_stock", {"item": n})]


def _invoice(random: Random, n: int) -> tuple[list[str], list[Action]]:
    return [f"Send invoice {n} again.", f"Please resend invoice {n}."], [("send_invoice", {"invoice": n})]


HARD: dict[str, Kind] = {
    "refund": _refund,
    "track": _track,
    "callback": _callback,
    "country": _country,
    "many orders": _orders(range(25, 101, 5)),
    "close": _close,
}
EASY: dict[str, Kind] = {"few orders": _orders(range(3, 16)), "stock": _stock, "invoice": _invoice}


def rounds(seed: int) -> Iterator[list[Task]]:
    """Yield one task of each kind at a time. No id is used twice, so no task is."""
    random = Random(seed)
    ids = random.sample(range(100, 1000), 900)
    while ids:
        tasks = []
        for name, kind in (HARD | EASY).items():
            texts, goal = kind(random, ids.pop())
            tasks.append(Task(name, random.choice(texts), goal))
        yield tasks
