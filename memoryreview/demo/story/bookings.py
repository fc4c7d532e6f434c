"""Two live trials on simulated traffic: one change helps, and the next does harm and stops itself."""

import random
from datetime import timedelta

from memoryreview.demo.builder import Chat, DemoBuilder
from memoryreview.vocabulary import Outcome

FAMILY = "bookings"
_DAYS, _SESSIONS_A_DAY = 14, 15

TIME_ZONE_SOURCES = [
    Chat(
        f"booking-{number}",
        days_ago,
        [request, f"Booked for {hour}.", f"You rang at the wrong hour. I meant {hour} in my time zone."],
        Outcome.FAILURE,
    )
    for number, days_ago, request, hour in (
        (1, 9, "Can somebody ring me about my boiler on Monday at nine?", "nine"),
        (2, 6, "I need a call about a late delivery, Thursday at two.", "two"),
        (3, 3, "Please book a callback for my warranty claim, tomorrow at four.", "four"),
    )
]
ASK_FOR_TIME_ZONE = {
    "text": "Ask for the customer's time zone before you book a call.",
    "applies_when": "A customer asks for a call at a given hour.",
    "confidence": 0.7,
}
FIRST_SLOT_SOURCES = [
    Chat(f"booking-{number}", days_ago, [request, "I booked the first free slot for your call.", thanks])
    for number, days_ago, request, thanks in (
        (4, 5, "My heating is off. Ring me as soon as you can.", "That was quick, thanks."),
        (5, 4, "Any time suits me for a call about the invoice.", "Good, no fuss."),
        (6, 2, "Just get someone to phone about my parcel.", "Fine by me."),
    )
]
TAKE_FIRST_SLOT = {
    "text": "Book the first free slot for a call. Customers like it quick.",
    "applies_when": "A customer wants someone to ring them.",
    "confidence": 0.7,
}


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Booking a call with a customer. Its traffic and outcomes are simulated.")
    traffic = _Traffic(demo)
    for days_ago in range(_DAYS, 0, -1):
        traffic.run(days_ago)
    demo.record(FAMILY, TIME_ZONE_SOURCES + FIRST_SLOT_SOURCES)
    helpful = demo.propose("ask-for-time-zone", FAMILY, TIME_ZONE_SOURCES, ASK_FOR_TIME_ZONE)
    demo.try_live(helpful, traffic.run)
    demo.approve(helpful)
    demo.try_live(demo.propose("take-first-slot", FAMILY, FIRST_SLOT_SOURCES, TAKE_FIRST_SLOT), traffic.run)


class _Traffic:
    """Sessions whose chance of success is set here, by what their prompt holds. No model is involved."""

    def __init__(self, demo: DemoBuilder) -> None:
        self._demo, self._random, self._sessions = demo, random.Random(1), 0

    def run(self, days_ago: int = 0) -> None:
        episodes = []
        for _ in range(_SESSIONS_A_DAY):
            self._sessions += 1
            session = f"simulated-{self._sessions}"
            topic = self._random.choice(["a refund", "an invoice", "a repair", "a delivery"])
            task = f"Please ring me at {self._random.randint(9, 17)}:00 about {topic}."
            recalled = self._demo.recall(FAMILY, session, task)
            chance = 0.5 + 0.35 * (ASK_FOR_TIME_ZONE["text"] in recalled["prompt"])
            chance -= 0.35 * (TAKE_FIRST_SLOT["text"] in recalled["prompt"])
            episodes.append(
                {
                    "key": session,
                    "session": session,
                    "task": task,
                    "receipt": recalled["receipt"],
                    "outcome": Outcome.SUCCESS if self._random.random() < chance else Outcome.FAILURE,
                    "occurred_at": self._demo.now - timedelta(days=days_ago) if days_ago else None,
                }
            )
        self._demo.record_simulated(FAMILY, episodes)
