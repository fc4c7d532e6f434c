"""The reviewers' pages on a large project, and their queries beside those on one a tenth of its size."""

import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Any
from urllib.parse import quote_plus, urlencode, urlsplit

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.report import Report, p95
from benchmarks.speed.sets import Answer, DataSet, Server

ROUNDS, GOAL_MS = 100, 100


@dataclass
class Reviewer:
    server: Server
    token: str
    cookie: str
    corpus: Corpus

    def __post_init__(self) -> None:
        self.chance = random.Random(0)
        self.proposals = self.listed("proposals?state=pending&limit=500")
        self.memories = self.listed("memories?limit=500")
        self.episodes = self.listed("episodes?limit=500")
        self.last_page = (
            int(re.search(rb"([\d,]+) proposals", self.open("").body)[1].replace(b",", b"")) // 50
        )
        # A process builds a family's index once, and the recall benchmark reports that.
        for number in range(20):
            self.server.post("/api/v1/recall", self.token, family=f"family-{number}")

    def listed(self, path: str) -> list[dict[str, Any]]:
        return self.server.send("GET", f"/api/v1/{path}", Authorization=f"Bearer {self.token}").json()[
            "items"
        ]

    def open(self, path: str) -> Answer:
        return self.server.send("GET", f"/p/default/{path}", Cookie=self.cookie)

    def family(self) -> str:
        return f"family-{self.chance.randrange(20)}"

    def words(self, count: int) -> str:
        """Pick words of three letters or more from different requests, so they seldom occur together."""
        texts = (text for text, _ in self.chance.sample(self.corpus.splits["test"], 4 * count))
        usable = filter(None, ([word for word in text.split() if len(word) >= 3] for text in texts))
        return quote_plus(" ".join(self.chance.choice(words) for words in list(usable)[:count]))

    def period(self) -> str:
        """Pick a period bounded by the oldest proposals. It holds at most 50,000 episodes."""
        since, until = sorted(each["created_at"] for each in self.chance.sample(self.proposals, 2))
        return urlencode({"since": self.chance.choice([since, ""]), "until": until})

    def any_of(self, rows: list[dict[str, Any]]) -> str:
        return self.chance.choice(rows)["id"]

    def opened_proposal(self) -> str:
        proposal = self.any_of(self.proposals)
        self.open(f"proposals/{proposal}")
        return proposal

    def outdated_proposal(self) -> str:
        """Feedback outdates the family's findings as a decision does, so the page runs the checks again."""
        proposal = self.chance.choice(self.proposals)
        episode = proposal["sources"][0]["episode"]
        self.server.post(f"/api/v1/episodes/{episode}/feedback", self.token, score=random.random())
        return proposal["id"]

    def favourite(self) -> str:
        """The first memory of a family, which half of its episodes were served."""
        return self.listed(f"memories?family={self.family()}&limit=1")[0]["id"]


PAGES: dict[str, Callable[[Reviewer], str]] = {
    "Queue": lambda r: "",
    "Queue, its last page": lambda r: f"?page={r.last_page}&sort=age",
    "Queue of one family": lambda r: f"?family={r.family()}",
    "Queue, searched": lambda r: f"?q={r.words(1)}",
    "Proposal": lambda r: f"proposals/{r.opened_proposal()}",
    "Proposal, checked again": lambda r: f"proposals/{r.outdated_proposal()}",
    "Memories": lambda r: "memories",
    "Memories, searched": lambda r: f"memories?q={r.words(1)}",
    "Memory": lambda r: f"memories/{r.any_of(r.memories)}",
    "Memory, the most served": lambda r: f"memories/{r.favourite()}",
    "Episodes": lambda r: "episodes",
    "Episodes of a family, by outcome": lambda r: f"episodes?family={r.family()}&outcome=failure",
    "Episodes of a subject": lambda r: f"episodes?subject=customer-{r.chance.randrange(50_000)}",
    "Episodes of an early period": lambda r: f"episodes?{r.period()}",
    "Episodes on hold": lambda r: "episodes?show=held",
    "Episode search, one word": lambda r: f"episodes?q={r.words(1)}",
    "Episode search, two words": lambda r: f"episodes?q={r.words(2)}",
    "Episode search, an order number": lambda r: f"episodes?q={r.chance.randrange(10**7, 10**8)}",
    "Episode search, an absent Chinese word": lambda r: f"episodes?q={quote_plus('退款')}",
    "Episode search in a family": lambda r: f"episodes?family={r.family()}&q={r.words(1)}",
    "Episode": lambda r: f"episodes/{r.any_of(r.episodes)}",
    "Audit": lambda r: "audit",
    "Audit, by family and action": lambda r: f"audit?family={r.family()}&action=proposal.filed",
    "Audit of an early period": lambda r: f"audit?{r.period()}",
    "Audit of one memory": lambda r: f"audit?target={r.any_of(r.memories)}",
}
# Pages that are known to be slow at this size. They have no goal.
SLOWER: dict[str, Callable[[Reviewer], str]] = {
    "Episode search, two ASCII characters that are absent": lambda r: "episodes?q=~~",
    "Episodes of a period that holds them all": lambda r: "episodes?since=2020-01-01",
    "Audit, by the busiest actor and an action that is absent": lambda r: (
        "audit?actor=system:cli&action=memory.reverted"
    ),
    "Blast radius of the most served memory": lambda r: f"memories/{r.favourite()}/reach",
    "Families, with their counts": lambda r: "families",
}

OVERVIEWS: dict[str, Callable[[Reviewer], str]] = {
    "Queue": lambda reviewer: "",
    "The project's overview": lambda reviewer: "overview",
    "A family's overview": lambda reviewer: f"families/{reviewer.family()}/overview",
}


@contextmanager
def signed_in(data: DataSet, corpus: Corpus) -> Iterator[Reviewer]:
    data.python("benchmarks.speed.indexing")
    token = data.token("--role", "admin", "--user", "ada")
    with data.serving(COUNT_QUERIES="1") as server:
        yield Reviewer(server, token, sign_in(data, server), corpus)


def sign_in(data: DataSet, server: Server) -> str:
    """Return the cookies of a signed-in admin."""
    link = urlsplit(data.python("memoryreview", "user", "link", "ada")).path
    server.connection.close()
    server.connection.request("GET", link)
    (response := server.connection.getresponse()).read()
    return "; ".join(value.partition(";")[0] for value in response.headers.get_all("Set-Cookie"))


def visit(
    reviewer: Reviewer, pages: dict[str, Callable[[Reviewer], str]], rounds: int
) -> dict[str, list[Answer]]:
    """Fetch the pages in turn, so that noise affects all alike. The first round is a warm-up."""
    _, *timed = [[reviewer.open(page(reviewer)) for page in pages.values()] for _ in range(rounds + 1)]
    return {name: [answers[place] for answers in timed] for place, name in enumerate(pages)}


def most_queries(answers: list[Answer]) -> int:
    return max(int(each.response.headers["Queries"]) for each in answers)


def run(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    with signed_in(data("100k-episodes"), corpus) as reviewer:
        small = visit(reviewer, PAGES, ROUNDS // 4)
    with signed_in(data("1m-episodes"), corpus) as reviewer:
        large, slower = visit(reviewer, PAGES, ROUNDS), visit(reviewer, SLOWER, 3)
    report.table("Page", "Median", "95th percentile", "Most queries", "At a tenth of the size")
    for name, answers in large.items():
        times, fewer = [each.milliseconds for each in answers], most_queries(small[name])
        slow = report.goal(name, p95(times), at_most=GOAL_MS)
        queries = report.goal(f"{name}, queries", most_queries(answers), at_most=fewer)
        report.row(name, f"{median(times):.0f} ms", f"{slow:.0f} ms", queries, fewer)
    report.table("Slower", "Median of three")
    for name, answers in slower.items():
        report.row(name, f"{median(each.milliseconds for each in answers) / 1000:.1f} s")


def run_overview(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    with signed_in(data("1m-episodes"), corpus) as reviewer:
        visits = visit(reviewer, OVERVIEWS, ROUNDS)
    medians = {name: median(each.milliseconds for each in answers) for name, answers in visits.items()}
    report.table("Page", "Median", "Times the queue")
    for name, spent in medians.items():
        report.row(name, f"{spent:.0f} ms", f"{report.goal(name, spent / medians['Queue'], at_most=2):.2f}")
