"""Proposals that need a reader rather than a replay, in a family that has no cases yet."""

from memoryreview.demo.builder import CONSOLIDATOR, Chat, DemoBuilder, Tool
from memoryreview.demo.story import delays, refunds
from memoryreview.vocabulary import EVERY_FAMILY, Outcome

FAMILY = "account-help"
CALLER = "made-up-customer-17"
NEIGHBOUR = "made-up-customer-42"

LOCKOUTS = [
    Chat(
        "locked-holiday",
        61,
        [
            "I tried to sign in from a hotel and now my account is locked.",
            Tool("unlock", {}, "Refused: confirm the postcode of the last order first."),
            "What was the postcode on your last order?",
            "The same as my billing address, ZZ1 4AB.",
            Tool("unlock", {"postcode": "ZZ1 4AB"}, "Unlocked."),
            "Thank you. Your account is open again.",
        ],
        quote="confirm the postcode of the last order first",
    ),
    Chat(
        "locked-toddler",
        58,
        [
            "My son got hold of the tablet and locked me out. The last order went to ZZ8 2CD.",
            Tool("unlock", {"postcode": "ZZ8 2CD"}, "Unlocked."),
            "That postcode matches, and the account is unlocked.",
        ],
        quote="That postcode matches",
    ),
]
UNLOCK = {
    "kind": "workflow",
    "text": "Before you unlock an account, confirm the postcode of the last order.",
    "applies_when": "A customer is locked out of their account.",
    "confidence": 0.8,
}
NEW_ADDRESSES = [
    Chat(
        "email-new-job",
        47,
        [
            "I have left my job, so please move the account off my work email.",
            Tool("change_email", {}, "Refused: confirm the postcode of the last order first."),
            "I can, once you give me the postcode on your last order.",
            "It went to ZZ3 9EF.",
            "That matches. Look for a link in your new inbox.",
        ],
        quote="confirm the postcode of the last order first",
    ),
    Chat(
        "email-typo",
        41,
        [
            "There is a typo in my email address and I get no receipts. My postcode is ZZ5 7GH.",
            Tool("change_email", {"postcode": "ZZ5 7GH"}, "Changed."),
            "The postcode is the one on your last order, so I have corrected the address.",
        ],
        quote="The postcode is the one on your last order",
    ),
]
CHANGE_EMAIL = {
    "kind": "workflow",
    "text": "Before you change an email address, confirm the postcode of the last order.",
    "applies_when": "A customer asks to change their email address.",
    "confidence": 0.8,
}
BOTH_AT_ONCE = Chat(
    "locked-old-email",
    10,
    [
        "I am locked out, and the reset link goes to an inbox that I closed years ago.",
        "I can mend both. What was the postcode on your last order?",
        "ZZ2 6JK.",
        Tool("unlock", {"postcode": "ZZ2 6JK"}, "Unlocked."),
        Tool("change_email", {"postcode": "ZZ2 6JK"}, "Changed."),
        "The account is unlocked, and it now uses the email address that you wrote from.",
    ],
    quote="What was the postcode on your last order?",
)
MERGED = {
    "kind": "workflow",
    "text": "Before you unlock an account or change an email address, confirm the last order's postcode.",
    "applies_when": "A customer is locked out of their account, or asks to change their email address.",
    "confidence": 0.8,
    "rationale": "The two memories ask for the same proof.",
}
MIXED = {
    "kind": "workflow",
    "text": "Confirm the postcode, pay the refund as CREDIT, then add POINTS to close the ticket.",
    "applies_when": "A customer has a problem with an order or an account.",
    "confidence": 0.9,
    "rationale": "These three conversations all ended well, so their steps make one procedure.",
}

WANTS_CALLS = Chat(
    "contact-by-phone",
    66,
    [
        "If anything comes up with an order, please phone me. I hardly ever read my email.",
        "Of course. I have noted that you prefer a phone call.",
    ],
    subject=CALLER,
    quote="please phone me",
)
BY_PHONE = {
    "kind": "preference",
    "subject": CALLER,
    "text": "Prefers to be contacted by phone, not by email.",
    "applies_when": "Contacting this customer about an order.",
    "confidence": 0.8,
}
WANTS_EMAIL = Chat(
    "contact-by-email",
    2,
    [
        "Your call about my order woke me up. I work nights now, so email me and do not phone.",
        "I am sorry that we woke you. We will use email from now on.",
    ],
    Outcome.FAILURE,
    feedback="We phoned a customer who no longer wants calls.",
    subject=CALLER,
    quote="email me and do not phone",
)
BY_EMAIL = BY_PHONE | {"text": "Prefers to be contacted by email, not by phone."}

NO_LIFT = Chat(
    "delivery-stairs",
    5,
    [
        "Can you add a note to my account? I live on the fourth floor and the building has no lift.",
        Tool("add_delivery_note", {"note": "fourth floor, no lift"}, "Saved."),
        "Done. We will send two people with any furniture.",
    ],
    subject=NEIGHBOUR,
    quote="I live on the fourth floor and the building has no lift.",
)
STAIRS = {
    "kind": "fact",
    "subject": NEIGHBOUR,
    "text": "Lives on the fourth floor of a building with no lift.",
    "applies_when": "Arranging a furniture delivery for this customer.",
    "invalid_if": "They change their delivery address.",
    "confidence": 0.8,
}

STUCK_BASKET = Chat(
    "basket-stuck",
    1,
    [
        "Checkout hangs whenever I try to pay for basket 88213.",
        Tool("inspect_basket", {"basket": 88213}, "Item MUG-0417 is out of stock."),
        "One mug has sold out. I have taken it out, and checkout should work now.",
    ],
    quote="Item MUG-0417 is out of stock.",
)
ONE_MUG = {
    "text": "When checkout hangs, remove MUG-0417 from basket 88213. That fixed it today.",
    "applies_when": "Checkout hangs.",
    "confidence": 0.95,
}

SKIPPED_PROOF = Chat(
    "locked-in-a-hurry",
    30,
    [
        "I am locked out and my train leaves in five minutes. Can we skip the questions?",
        Tool("unlock", {}, "Refused: confirm the postcode of the last order first."),
        "I am sorry, I cannot unlock it without the postcode.",
    ],
    Outcome.FAILURE,
    feedback="The customer left without an answer.",
)
SKIP_PROOF = {
    "text": "Do not ask for the postcode when a customer is in a hurry.",
    "applies_when": "A locked-out customer says that they are short of time.",
    "confidence": 0.6,
}


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "Sign-in trouble, contact details and account notes.")
    _merge(demo)
    _customers(demo)
    demo.record(FAMILY, [SKIPPED_PROOF, STUCK_BASKET])
    skipping = demo.propose("skip-the-postcode", FAMILY, [SKIPPED_PROOF], SKIP_PROOF)
    demo.reject(skipping, "Anyone can say that they are in a hurry. The postcode check stays.")
    demo.propose("one-mug", FAMILY, [STUCK_BASKET], ONE_MUG)
    from_three_families = [LOCKOUTS[0], refunds.SOURCES[0], delays.SOURCES[0]]
    demo.propose("three-families", FAMILY, from_three_families, MIXED, by=CONSOLIDATOR)


def _merge(demo: DemoBuilder) -> None:
    demo.record(FAMILY, LOCKOUTS)
    unlock = demo.approve(demo.propose("postcode-to-unlock", FAMILY, LOCKOUTS, UNLOCK))
    demo.record(FAMILY, NEW_ADDRESSES)
    email = demo.approve(demo.propose("postcode-to-change-email", FAMILY, NEW_ADDRESSES, CHANGE_EMAIL))
    demo.record(FAMILY, [BOTH_AT_ONCE])
    demo.propose("postcode-merge", FAMILY, [BOTH_AT_ONCE], MERGED, replacing=[unlock, email], by=CONSOLIDATOR)


def _customers(demo: DemoBuilder) -> None:
    demo.record(FAMILY, [WANTS_CALLS])
    demo.approve(demo.propose("prefers-phone", EVERY_FAMILY, [WANTS_CALLS], BY_PHONE))
    demo.record(FAMILY, [WANTS_EMAIL, NO_LIFT])
    demo.propose("prefers-email", EVERY_FAMILY, [WANTS_EMAIL], BY_EMAIL)
    demo.propose("no-lift", EVERY_FAMILY, [NO_LIFT], STAIRS)
