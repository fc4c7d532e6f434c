"""A rule that ties: its episodes teach the same, at several times the tokens."""

from memoryreview.demo.builder import Chat, DemoBuilder, Question, Tool

FAMILY = "late-delivery"
INSTRUCTIONS = "You choose a homeware shop's gift for a late order: POINTS or VOUCHER. Answer with one word."
GIFTS = {"Plus": "POINTS", "Basic": "VOUCHER"}

SOURCES = [
    Chat(
        "late-duvet",
        24,
        [
            "Plan: Plus. My duvet should have come on Monday and there is no sign of it.",
            Tool("gift_for", {"plan": "Plus"}, "Plus gets POINTS"),
            "POINTS",
        ],
        quote="Plus gets POINTS",
    ),
    Chat(
        "late-pans",
        20,
        [
            "Plan: Basic. I stayed in all day for a set of pans that never turned up.",
            Tool("gift_for", {"plan": "Basic"}, "Basic gets VOUCHER"),
            "VOUCHER",
        ],
        quote="Basic gets VOUCHER",
    ),
    Chat("late-present", 13, ["Plan: Plus. This was a birthday present and it missed the party.", "POINTS"]),
    Chat("late-shelves", 8, ["Plan: Basic. Tracking has shown my shelves at the depot for days.", "VOUCHER"]),
]
RULE = {
    "text": "Choose the gift for a late order by its Plan. If Plus: POINTS. If Basic: VOUCHER.",
    "applies_when": "A late order names its Plan.",
    "confidence": 0.8,
    "rationale": "The gift followed the plan each time, whatever had been ordered.",
}

_ITEMS = ["rug", "lamp", "mirror", "kettle", "desk"]
_COMPLAINTS = ["My {} is late.", "Still no {}.", "The {} is overdue.", "My {} came a week late."]
QUESTIONS = [
    Question(f"Plan: {plan}. {complaint.format(item)}", gift, plan.lower())
    for item in _ITEMS
    for complaint in _COMPLAINTS
    for plan, gift in GIFTS.items()
]


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Choosing the gift that makes up for a late order.")
    demo.enable_replays(FAMILY, INSTRUCTIONS, QUESTIONS)
    demo.record(FAMILY, SOURCES)
    demo.propose("gift-by-plan", FAMILY, SOURCES, RULE)
