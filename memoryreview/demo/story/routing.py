"""A rule that passes: it has four branches, and its source conversations show two."""

from memoryreview.demo.builder import Chat, DemoBuilder, Question, Tool

FAMILY = "ticket-routing"
INSTRUCTIONS = (
    "You choose a homeware shop's team for a ticket. For a damaged parcel: RED, BLUE, GREEN or GOLD. "
    "For an account ticket: DESK. Answer with one word."
)
TEAMS = {"Swiftpost": "GREEN", "Vanway": "GOLD", "Northline": "RED", "Parcelo": "BLUE"}

SOURCES = [
    Chat(
        "routing-teapot",
        19,
        [
            "Carrier: Swiftpost. My teapot came with its spout snapped off.",
            Tool("ask_shift_lead", {"ticket": 4102}, "GREEN takes this one."),
            "GREEN",
        ],
        quote="GREEN takes this one.",
    ),
    Chat(
        "routing-mirror",
        14,
        [
            "Carrier: Vanway. The box was crushed and the mirror inside is in pieces.",
            Tool("ask_shift_lead", {"ticket": 4177}, "Give it to GOLD."),
            "GOLD",
        ],
        quote="Give it to GOLD.",
    ),
    Chat(
        "routing-towels",
        9,
        ["Carrier: Swiftpost. A parcel of towels arrived torn open and soaked.", "GREEN"],
        quote="Carrier: Swiftpost",
    ),
]
# It came after the conversation, so it is no part of what a downgrade to episodes would serve.
LATER_FEEDBACK = "Right. It goes by carrier: Swiftpost GREEN, Vanway GOLD, Northline RED and Parcelo BLUE."
RULE = {
    "text": (
        "Route a damaged parcel by its Carrier. Swiftpost: GREEN. Vanway: GOLD. Northline: RED. "
        "Parcelo: BLUE."
    ),
    "applies_when": "A ticket reports a damaged parcel.",
    "not_when": "It is an account ticket: DESK.",
    "confidence": 0.8,
    "rationale": "The shift lead confirmed the team for each carrier after the third ticket.",
}

_DAMAGE = [
    "The vase arrived cracked.",
    "Two plates came smashed.",
    "My lamp arrived dented.",
    "The jug broke in transit.",
    "The parcel came crushed.",
]
_OTHER = [
    "I forgot my password.",
    "I was charged twice.",
    "My gift card has expired.",
    "Please stop the newsletter.",
    "The website logs me out.",
    "I have moved house.",
]
QUESTIONS = [
    *(
        Question(f"Carrier: {carrier}. {damage}", team, carrier.lower())
        for damage in _DAMAGE
        for carrier, team in TEAMS.items()
    ),
    *(Question(f"Account ticket: {task} Which team?", "DESK", "account", guard=True) for task in _OTHER),
]


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Choosing the team that takes a ticket.")
    demo.enable_replays(FAMILY, INSTRUCTIONS, QUESTIONS)
    demo.record(FAMILY, SOURCES)
    demo.add_feedback(SOURCES[-1], LATER_FEEDBACK)
    demo.propose("route-by-carrier", FAMILY, SOURCES, RULE)
