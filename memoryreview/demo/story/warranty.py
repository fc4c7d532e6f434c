"""A lesson that does no better than its episodes: it lumps together two covers that they keep apart."""

from itertools import cycle

from memoryreview.demo.builder import CONSOLIDATOR, Chat, DemoBuilder, Question, Tool

FAMILY = "warranty"
INSTRUCTIONS = (
    "You choose a homeware shop's workshop for a repair: NORTH, SOUTH or WEST. Answer with one word."
)
WORKSHOPS = {"Gold": "SOUTH", "Silver": "WEST", "Bronze": "NORTH"}

SOURCES = [
    Chat(
        "warranty-toaster",
        27,
        [
            "Cover: Gold. The toaster only browns one side now.",
            Tool("workshop_for", {"cover": "Gold"}, "Gold goes to SOUTH"),
            "SOUTH",
        ],
        quote="Gold goes to SOUTH",
    ),
    Chat(
        "warranty-lamp",
        22,
        [
            "Cover: Silver. After a month my floor lamp has begun to flicker.",
            Tool("workshop_for", {"cover": "Silver"}, "Silver goes to WEST"),
            "WEST",
        ],
        quote="Silver goes to WEST",
    ),
    Chat(
        "warranty-grinder",
        16,
        [
            "Cover: Bronze. Our coffee grinder jams every morning.",
            Tool("workshop_for", {"cover": "Bronze"}, "Bronze goes to NORTH"),
            "NORTH",
        ],
    ),
]
LESSON = {
    "text": "Choose the workshop for a repair by its Cover. If Gold: SOUTH. If Silver or Bronze: WEST.",
    "applies_when": "A repair request names its Cover.",
    "confidence": 0.7,
    "rationale": "Gold cover has its own workshop, and the cheaper covers go elsewhere.",
}

_FAULTS = [
    "The kettle leaks.",
    "My fan rattles.",
    "The clock has stopped.",
    "The iron stays cold.",
    "My scales read wrong.",
    "The mixer will not start.",
    "The heater cuts out.",
    "My radio only hums.",
    "The blender smells burnt.",
    "The timer is stuck.",
    "My juicer drips.",
    "The vacuum lost suction.",
]
QUESTIONS = [
    Question(f"Cover: {name}. {fault}", WORKSHOPS[name], name.lower())
    for fault, name in zip(_FAULTS, cycle(WORKSHOPS))
]


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Choosing the workshop for a repair under warranty.")
    demo.enable_replays(FAMILY, INSTRUCTIONS, QUESTIONS)
    demo.record(FAMILY, SOURCES)
    demo.propose("workshop-by-cover", FAMILY, SOURCES, LESSON, by=CONSOLIDATOR)
