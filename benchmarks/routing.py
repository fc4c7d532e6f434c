"""How well routing picks the family, and says that none fits, on CLINC150.

    .venv/bin/python benchmarks/routing.py FOLDER

FOLDER holds data_full.json and domains.json from github.com/clinc/oos-eval (CC BY 3.0), collected and
labelled by Larson et al. Its ten domains are the families, and its out-of-scope queries belong to none. This
works in a scratch database, and exits 1 if the validation split does not choose the product's threshold.
"""

import argparse
import json
import os
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory

import django

_home = TemporaryDirectory()
os.environ["MEMORYREVIEW_HOME"] = _home.name
os.environ["MEMORYREVIEW_DATABASE_URL"] = ""
os.environ["DJANGO_SETTINGS_MODULE"] = "memoryreview.settings"
django.setup()

from django.core.management import call_command

from memoryreview.core.access import Actor
from memoryreview.core.accounts.projects import ensure_project
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.models import Family
from memoryreview.recall import cache, routing
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.recall import RouteIn

SIZES = (5, 20, 100, routing.DEPTH)
THRESHOLDS = [step / 100 for step in range(1, 100)]

# A query and its family, which is None when it is out of scope.
Query = tuple[str, str | None]


@dataclass(frozen=True)
class Answer:
    wanted: str | None
    best: str | None
    score: float
    milliseconds: float

    def given(self, threshold: float) -> str | None:
        return self.best if self.score >= threshold else None


def load(folder: Path) -> dict[str, list[Query]]:
    data, domains = (json.loads((folder / name).read_text()) for name in ("data_full.json", "domains.json"))
    family = {intent: domain for domain, intents in domains.items() for intent in intents}
    splits = {"train": data["train"]} | {name: data[name] + data[f"oos_{name}"] for name in ("val", "test")}
    return {name: [(text, family.get(intent)) for text, intent in rows] for name, rows in splits.items()}


def teach(train: list[Query], size: int) -> Actor:
    """Build a project with that many episodes in each family, and no descriptions or memories."""
    actor, chance = Actor.system(ensure_project(f"clinc-{size}"), "benchmark"), random.Random(0)
    for family in dict.fromkeys(name for _, name in train):
        tasks = chance.sample([text for text, name in train if name == family], size)
        record_episodes([EpisodeIn(family=family, task=task) for task in tasks], actor=actor)
    return actor


def ask(query: Query, actor: Actor) -> Answer:
    began = time.process_time()
    candidates = routing.route(RouteIn(task=query[0]), actor=actor).candidates
    spent = 1000 * (time.process_time() - began)
    best = (candidates[0].family, candidates[0].score) if candidates else (None, 0)
    return Answer(query[1], *best, spent)


def right(answers: list[Answer], threshold: float, *, in_scope: bool) -> float:
    return fmean(each.given(threshold) == each.wanted for each in answers if bool(each.wanted) == in_scope)


def choose_threshold(answers: list[Answer]) -> float:
    """Choose one threshold for all sizes, giving equal weight to queries in and out of scope."""
    return max(
        THRESHOLDS, key=lambda at: right(answers, at, in_scope=True) + right(answers, at, in_scope=False)
    )


def report(size: int, answers: list[Answer], threshold: float) -> None:
    found = right(answers, threshold, in_scope=True)
    declined = fmean(each.given(threshold) is None for each in answers if each.wanted)
    shares = (found, 1 - found - declined, declined, right(answers, 0, in_scope=True))
    cells = [f"{share:.1%}" for share in (*shares, right(answers, threshold, in_scope=False))]
    print("", size, *cells, f"{median(each.milliseconds for each in answers):.1f} ms", "", sep=" | ")


def report_rebuilding(query: Query, actor: Actor) -> None:
    record_episodes([EpisodeIn(family=query[1], task=query[0])], actor=actor)
    print(f"After one new episode: {ask(query, actor).milliseconds:.0f} ms")
    cache.drop_families(set(actor.scope(Family.objects.all()).values_list("pk", flat=True)))
    print(f"With nothing in the cache: {ask(query, actor).milliseconds:.0f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    try:
        data = load(parser.parse_args().folder)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"FOLDER does not hold CLINC150: {error}")
    call_command("migrate", verbosity=0)
    actors = {size: teach(data["train"], size) for size in SIZES}
    threshold = choose_threshold([ask(query, actor) for actor in actors.values() for query in data["val"]])
    print(f"The validation split chooses the threshold {threshold}. The product's is {routing.THRESHOLD}.")
    print(" | Episodes a family | Right | Wrong | None | First candidate right | Out of scope: none | Warm |")
    for size, actor in actors.items():
        report(size, [ask(query, actor) for query in data["test"]], threshold)
    report_rebuilding(data["test"][0], actors[routing.DEPTH])
    return int(threshold != routing.THRESHOLD)


if __name__ == "__main__":
    sys.exit(main())
