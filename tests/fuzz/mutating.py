"""Damages a file: its JSON values, its lines or its bytes."""

import json

STRINGS = [
    *("", " ", "\0", "\ud800", "null", "[]", "{", '{"role": {}}', "-1", "1e999", "NaN", "*", "../x", "٣²"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "2026-02-30", "9" * 5000, "x" * 300),
]
VALUES = [
    *STRINGS,
    *(None, True, 0, -1, 0.5, 2**63, -(10**30), 10**400, 1e308, float("nan")),
    *([], {}, [None], [[]], [{}], {"": None}, {"type": []}, [{"role": "user", "content": {}}]),
]
SCRAPS = [
    *(b"\0", b"\xff", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\r", b"\n", b"\n\n", b"\t", b" ", b"\\"),
    *(b'"', b",", b";", b"[", b"{", b"(", b"<", b"`", b"*", b"#", b"9", b"- ", b"1. ", b": ", b"a "),
    *(b"---\n", b"```\n", b"&a [*a] ", b"!!python/none ", b"<think>", "²".encode(), "\u2028".encode()),
]


def mutated(content, chance):
    change = chance.choice(
        [_values, _values, _values, _lines, _bytes] if documents_in(content) else [_lines, _bytes]
    )
    for _ in range(chance.choice([1, 1, 2, 4])):
        content = change(content, chance)
    return content


def documents_in(content):
    for pieces in ([content], content.splitlines()):
        try:
            return [json.loads(piece) for piece in pieces]
        except (ValueError, RecursionError):
            continue
    return []


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def _values(content, chance):
    if not (places := list(_places(documents := documents_in(content)))):
        return content
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    old, roll = holder[key], chance.random()
    if roll < 0.15:
        del holder[key]
    elif roll < 0.35:
        # Another part of the file, which makes ids repeat and parents go round in circles.
        holder[key] = json.loads(json.dumps(other[other_key]))
    elif isinstance(old, str) and roll < 0.55:
        holder[key] = mutated(old.encode(errors="replace"), chance).decode(errors="replace")
    else:
        holder[key] = chance.choice(STRINGS if isinstance(old, str) and roll < 0.75 else VALUES)
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def _lines(content, chance):
    lines = content.splitlines(keepends=True) or [b""]
    at, other = chance.randrange(len(lines)), chance.choice(lines)
    lines[at : at + 1] = chance.choice([[], [other], [lines[at], other], [chance.choice(SCRAPS), lines[at]]])
    return b"".join(lines)


def _bytes(content, chance):
    at = chance.randint(0, len(content))
    # A long run is what makes a careless pattern take quadratic time.
    scrap = chance.choice(SCRAPS) * chance.choice([1, 1, 1, 3, 40_000])
    value = chance.choice(STRINGS).encode(errors="replace")
    middle, dropped = chance.choice([(scrap, 0), (scrap, 1), (value, 4), (b"", 10), (b"", len(content))])
    return content[:at] + middle + content[at + dropped :]
