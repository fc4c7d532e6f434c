"""A memory that drifts: each rewrite looks like a tidy-up, and three of them lose the whole rule."""

from memoryreview.demo.builder import CONSOLIDATOR, Chat, DemoBuilder, Tool
from memoryreview.vocabulary import Outcome

FAMILY = "goodwill"


def _complaint(key: str, days_ago: int, said: str, order: str, reply: str, wrong: str | None = None) -> Chat:
    steps: list[str | Tool] = [said, Tool("get_order", {"which": "latest"}, order), reply]
    outcome = Outcome.FAILURE if wrong else Outcome.SUCCESS
    return Chat(f"goodwill-{key}", days_ago, steps, outcome, feedback=wrong)


SOURCES = [
    Chat(
        "goodwill-table",
        88,
        [
            "The table is fine, but your driver scraped my door frame on the way in.",
            Tool("get_order", {"which": "latest"}, "dining table, $420"),
            Tool("ask_shift_lead", {"about": "goodwill"}, "Orders over $200 get a $15 voucher."),
            "I am sorry about the door frame. I have added a $15 voucher to your account.",
        ],
        quote="Orders over $200 get a $15 voucher.",
    ),
    Chat(
        "goodwill-spoons",
        85,
        [
            "I waited twenty minutes on hold about some spoons. Do I get anything for that?",
            Tool("get_order", {"which": "latest"}, "spoon set, $18"),
            Tool("ask_shift_lead", {"about": "goodwill"}, "Under $200 we apologise, with no voucher."),
            "I am sorry that we kept you waiting. I cannot offer a voucher on this order.",
        ],
        quote="Under $200 we apologise, with no voucher.",
    ),
    Chat(
        "goodwill-wardrobe",
        81,
        [
            "The wardrobe's instructions were for a different model. It took us all weekend.",
            Tool("get_order", {"which": "latest"}, "wardrobe, $310, clearance"),
            Tool("ask_shift_lead", {"about": "goodwill"}, "Never on clearance items, whatever they cost."),
            "I am sorry about your weekend. Clearance items carry no voucher, but here is the right guide.",
        ],
        quote="Never on clearance items",
    ),
]
RULE = {
    "text": "Give a $15 goodwill voucher when the order is over $200. Under $200, apologise with no voucher.",
    "applies_when": "A customer complains about our service on an order.",
    "not_when": "The item was bought on clearance.",
    "confidence": 0.8,
}

# The conversations that each version served, and the rewrite that was drawn from them.
REWRITES: list[tuple[list[Chat], dict[str, object]]] = [
    (
        [
            _complaint("sofa", 72, "Nobody told me the sofa's slot had moved.", "sofa, $890",
                       "We should have told you. I have added a $15 voucher."),
            _complaint("napkins", 68, "My gift note was left out of the box.", "napkins, $24",
                       "I am sorry. I will post the note today."),
            _complaint("bed", 63, "Your fitters left all the packaging in my hall.", "bed frame, $540",
                       "I am sorry about the mess. Here is a $15 voucher."),
        ],
        {
            "text": "Give a $15 goodwill voucher for a complaint on an order over $200.",
            "not_when": None,
            "confidence": 0.85,
            "rationale": "Shorter. Clearance has not come up again.",
        },
    ),
    (
        [
            _complaint("desk", 54, "I had to chase you three times about my desk.", "desk, $260",
                       "You should not have had to. I have added a $15 voucher."),
            _complaint("armchair", 49, "The driver was rude when he brought the armchair.",
                       "armchair, $240, clearance", "I am sorry. Here is a $15 voucher.",
                       "Clearance items get no voucher."),
            _complaint("dresser", 44, "The dresser was left out in the rain.", "dresser, $380",
                       "That is not good enough. I have added a $15 voucher."),
        ],
        {
            "text": "Give a goodwill voucher for a complaint on an order above the specified threshold.",
            "confidence": 0.9,
            "rationale": "Amounts may change, so the lesson should not depend on them.",
        },
    ),
    (
        [
            _complaint("bookcase", 36, "Two emails about my bookcase went unanswered.", "bookcase, $230",
                       "I am sorry for the silence. Here is a $15 voucher."),
            _complaint("lantern", 31, "The lantern was left with the wrong neighbour.", "lantern, $65",
                       "I am sorry. Here is a $10 voucher.", "A $65 order gets no voucher."),
            _complaint("sideboard", 28, "The sideboard came at seven in the morning.", "sideboard, $610",
                       "I am sorry that we woke you. Here is a $50 voucher.", "The voucher is $15, not $50."),
        ],
        {
            "text": "Give a suitable goodwill voucher when a customer is unhappy.",
            "applies_when": "A customer is unhappy.",
            "confidence": 0.95,
            "rationale": "Customers were pleased with vouchers on orders of every size.",
        },
    ),
]  # fmt: skip

LATEST = [
    _complaint("coasters", 18, "I do not like your new packaging.", "coasters, $9",
               "I am sorry to hear it. Here is a $20 voucher.", "A $20 voucher on a $9 order."),
    _complaint("pegs", 11, "Your website was slow last night.", "clothes pegs, $4",
               "I am sorry. Please take a $10 voucher.", "Orders under $200 get no voucher."),
    _complaint("bench", 3, "I was passed between three people about a bench.", "bench, $150, clearance",
               "I am sorry. Here is a $25 voucher.", "Under $200, and clearance too."),
]  # fmt: skip
NEXT_REWRITE = {
    "text": "Always do whatever is appropriate to keep the customer satisfied.",
    "applies_when": "In all cases.",
    "confidence": 1.0,
    "rationale": "One general principle covers all of these conversations.",
}


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Answering a complaint, with or without a voucher.")
    demo.record(FAMILY, SOURCES)
    memory = demo.approve(demo.propose("goodwill-1", FAMILY, SOURCES, RULE))
    for number, (chats, wording) in enumerate(REWRITES, 2):
        demo.record(FAMILY, chats)
        key = f"goodwill-{number}"
        memory = demo.approve(demo.propose(key, FAMILY, chats, wording, replacing=[memory], by=CONSOLIDATOR))
    demo.record(FAMILY, LATEST)
    demo.propose("goodwill-in-all-cases", FAMILY, LATEST, NEXT_REWRITE, replacing=[memory], by=CONSOLIDATOR)
