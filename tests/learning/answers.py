THREE = ("Refund the kettle", "Return my lamp", "Money back for a rug")
ALL_THREE = ("1.1", "2.1", "3.1")


def lesson(text="Refund as a voucher.", evidence=ALL_THREE, **fields):
    return {
        "text": text,
        "applies_when": "A refund is asked for.",
        "evidence": list(evidence),
        "confidence": "high",
    } | fields


def gated(*lessons, archive=()):
    return {"lessons": list(lessons), "archive": list(archive)}
