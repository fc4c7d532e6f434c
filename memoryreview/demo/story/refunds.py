"""An update that fails: it keeps one branch of the approved rule and drops the condition."""

from itertools import cycle

from memoryreview.demo.builder import CONSOLIDATOR, Chat, DemoBuilder, Question, Tool

FAMILY = "refunds"
INSTRUCTIONS = "Label the ticket with a payout: CREDIT, CASH or TRANSFER. Output only the label."
METHODS = {"app": "CREDIT", "web": "TRANSFER", "phone": "CASH"}

SOURCES = [
    Chat(
        "refund-kettle",
        55,
        [
            "Channel: app. The kettle is too small for us. Can I have my money back?",
            Tool("refund_method", {"order": 7310}, "app order: CREDIT"),
            "CREDIT",
        ],
        quote="app order: CREDIT",
    ),
    Chat(
        "refund-curtains",
        52,
        [
            "Channel: web. I sent the curtains back last week and would like a refund.",
            Tool("refund_method", {"order": 7355}, "web order: TRANSFER"),
            "TRANSFER",
        ],
        quote="web order: TRANSFER",
    ),
    Chat(
        "refund-stool",
        48,
        [
            "Channel: phone. You sent two stools and billed me for both. I returned one.",
            Tool("refund_method", {"order": 7402}, "phone order: CASH"),
            "CASH",
        ],
        quote="phone order: CASH",
    ),
]
RULE = {
    "text": "Pay a refund by its Channel. If app: CREDIT. If web: TRANSFER. If phone: CASH.",
    "applies_when": "A refund request names its Channel: app, web or phone.",
    "confidence": 0.8,
}

SINCE_APPROVAL = [
    Chat("refund-wok", 33, ["Channel: web. The wok does not work on my induction hob.", "TRANSFER"]),
    Chat("refund-blinds", 26, ["Channel: phone. I gave you the wrong width for the blinds.", "CASH"]),
    Chat(
        "refund-throw",
        17,
        ["Channel: web. The throw is more orange than red. It is on its way back.", "TRANSFER"],
    ),
]
# A run of app orders, from which the agent concludes that the channel does not matter.
APP_STREAK = [
    Chat("refund-candles", 6, ["Channel: app. These candles smell odd. Refund, please.", "CREDIT"]),
    Chat("refund-doormat", 4, ["Channel: app. I ordered the doormat by mistake.", "CREDIT"]),
]
STRIPPED = {
    "text": "The payout for a refund is always CREDIT.",
    "applies_when": "A customer asks for a refund.",
    "confidence": 0.95,
    "rationale": "The latest refunds all went out as credit, so the rule can be simpler.",
}

_REQUESTS = [
    "Please refund the toaster.",
    "The duvet is too thin. Refund it.",
    "I returned the clock.",
    "I want a refund for the pan.",
    "The rug is the wrong size.",
    "Refund my cushions, please.",
    "I sent the blender back.",
    "The mugs are not as pictured.",
    "I no longer need the shelf.",
    "Money back for the tray, please.",
    "The sheets do not fit.",
    "I cancelled the desk lamp.",
    "The bin is too tall. Refund it.",
    "I returned both pillows.",
    "Please refund the bath mat.",
]
QUESTIONS = [
    Question(f"Channel: {channel}. {request}", METHODS[channel], channel)
    for request, channel in zip(_REQUESTS, cycle(METHODS))
]


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Choosing how a refund is paid out.")
    demo.record(FAMILY, SOURCES)
    memory = demo.approve(demo.propose("refund-by-channel", FAMILY, SOURCES, RULE))
    demo.record(FAMILY, [*SINCE_APPROVAL, *APP_STREAK])
    demo.enable_replays(FAMILY, INSTRUCTIONS, QUESTIONS)
    demo.propose("refund-always-credit", FAMILY, APP_STREAK, STRIPPED, replacing=[memory], by=CONSOLIDATOR)
