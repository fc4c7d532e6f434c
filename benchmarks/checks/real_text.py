"""How often each check fires on other people's memories.

    .venv/bin/python benchmarks/checks/real_text.py DATA_FOLDER [-v] [CHECK ...]

Nobody has labelled these texts, so a rate here is not a false-alarm rate: -v prints the flags to read.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2]))

# First, because it sets Django up.
import benchmarks.checks.samples  # noqa: F401
from memoryreview.evidence.checks.base import CheckContext, Neighbour, SourceEpisode, Target
from memoryreview.evidence.checks.registry import CHECKS, run_checks
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.conversation import turns
from memoryreview.lib.text.terms import terms
from memoryreview.models.content import Content
from memoryreview.vocabulary import Op, Outcome

NOW = datetime(2026, 3, 2, tzinfo=UTC)
NEIGHBOURS = 20
NEED_EPISODES = {"misgrouped", "overfit", "unsupported", "echo", "overconfident", "rewrite-depth"}
NEED_TARGETS = {"lost-condition", "rewrite-depth"}
NEED_NEIGHBOURS = {"duplicate", "similar", "conflict"}
# No corpus records what was rejected, or what an episode was served.
NEVER = {"rejected-before", "echo"}
# Placeholders for a corpus that has no episodes. They prove nothing either way.
UNREAD = tuple(SourceEpisode(f"e{n}", "real", outcome=Outcome.SUCCESS, unread=True) for n in range(3))

Lesson = tuple[Content, tuple[SourceEpisode, ...]]


def records(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def as_proposals(lessons: list[Lesson]) -> Iterator[CheckContext]:
    """Yield each lesson as a proposal, with the earlier ones served and the closest as its neighbours."""
    words = [set(terms(f"{content.text} {content.applies_when or ''}")) for content, _ in lessons]
    tokens = 0
    for place, (content, sources) in enumerate(lessons):
        similarity = [len(words[place] & other) / len(words[place] | other) for other in words[:place]]
        closest = sorted(range(place), key=similarity.__getitem__, reverse=True)[:NEIGHBOURS]
        served = tuple(Neighbour(lessons[n][0], memory=(f"m{n}", 1)) for n in closest)
        yield CheckContext(
            content, "real", NOW, sources=sources, served=served, served_count=place, served_tokens=tokens
        )
        tokens += estimate_tokens(f"{content.text} {content.applies_when or ''}")


def reme(data: Path) -> Iterator[CheckContext]:
    rows = records(data / "memories/lessons/reme-appworld.jsonl")
    return as_proposals(
        [(Content(text=row["content"], applies_when=row["when_to_use"]), UNREAD) for row in rows]
    )


def skillrl(data: Path) -> Iterator[CheckContext]:
    book = json.loads((data / "memories/lessons/skillrl-alfworld.json").read_text())
    skills = book["general_skills"] + [
        each for some in book["task_specific_skills"].values() for each in some
    ]
    contents = [Content(text=each["principle"], applies_when=each["when_to_apply"]) for each in skills]
    contents += [Content(text=f"{m['description']} {m['how_to_avoid']}") for m in book["common_mistakes"]]
    return as_proposals([(content, UNREAD) for content in contents])


def rewrites(data: Path) -> Iterator[CheckContext]:
    sheets = [
        Content(text=row["text"]) for row in records(data / "memories/rewrites/cheatsheet-gpt-4o.jsonl")
    ]
    yield CheckContext(sheets[0], "real", NOW, sources=UNREAD)
    for place in range(1, len(sheets)):
        target = Target("m", place, sheets[place - 1], tuple(enumerate(sheets[: place - 1], 1)))
        yield CheckContext(sheets[place], "real", NOW, op=Op.UPDATE, sources=UNREAD, targets=(target,))


def reflexion(data: Path) -> Iterator[CheckContext]:
    rows = records(data / "native/reflexion-hotpotqa.jsonl")
    episodes = {row["key"]: _evidence(row) for row in rows if row["type"] == "episode"}
    lessons = [row for row in rows if row["type"] == "proposal"]
    return as_proposals(
        [(Content(text=r["text"]), tuple(episodes[key] for key in r["sources"])) for r in lessons]
    )


def _evidence(row: dict[str, Any]) -> SourceEpisode:
    notes = " ".join(str(row[name]) for name in ("feedback", "expected", "metadata") if row.get(name))
    said = tuple(turns(row["messages"]))
    return SourceEpisode(row["key"], "real", row["task"], outcome=row["outcome"], turns=said, notes=notes)


CORPORA = {
    "skillrl": (skillrl, NEED_EPISODES | NEED_TARGETS | NEVER),
    "reme": (reme, NEED_EPISODES | NEED_TARGETS | NEVER),
    "rewrites": (rewrites, NEED_EPISODES | NEED_NEIGHBOURS | NEVER),
    "reflexion": (reflexion, NEED_TARGETS | NEVER),
}


def measure(corpus: str, data: Path, names: list[str], verbose: bool) -> dict[str, str]:
    load, unfit = CORPORA[corpus]
    off = {name: "off" for name in CHECKS if name in unfit or name not in names}
    contexts = list(load(data))
    fired: defaultdict[str, set[int]] = defaultdict(set)
    for place, context in enumerate(contexts):
        for check, finding in run_checks(context, off):
            if verbose and place not in fired[check.name]:
                highlighted = [
                    context.prose[span.field][span.start : span.end][:300] for span in finding.spans[:2]
                ]
                print(f"{corpus} {place} {check.name} {finding.severity}: {finding.message} {highlighted}")
            fired[check.name].add(place)
    total = len(contexts)
    return {n: "n/a" if n in off else f"{len(fired[n])}/{total} ({len(fired[n]) / total:.0%})" for n in names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*")
    parser.add_argument("-v", "--verbose", action="store_true", help="print what was flagged")
    options = parser.parse_intermixed_args()
    names = options.checks or list(CHECKS)
    columns = {corpus: measure(corpus, options.data, names, options.verbose) for corpus in CORPORA}
    print(f"{'check':18}" + "".join(f"{corpus:>16}" for corpus in columns))
    for name in names:
        print(f"{name:18}" + "".join(f"{column[name]:>16}" for column in columns.values()))


if __name__ == "__main__":
    main()
