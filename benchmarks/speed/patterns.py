"""Finding patterns in a family and in one ten times its size, and then the pages and recording."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.growth import FLAT, LINEAR, cost
from benchmarks.speed.pages import sign_in
from benchmarks.speed.report import Report
from benchmarks.speed.sets import DataSet
from benchmarks.speed.tool_runs import FAMILY, tool_run

ROUNDS = 100
QUEUE, BEFORE, AFTER = "The queue", "Recording, before any scan", "Recording, with its patterns"
# Recording does the same work in both cases, so anything beyond noise is a miss.
NOISE = 1.1


def run(corpus: Corpus, data: Callable[[str], DataSet], report: Report) -> None:
    with ExitStack() as stack:
        small, large = (stack.enter_context(data(f"{size}-tool-runs").copy()) for size in ("100k", "1m"))
        costs = [cost(each, f"learn {FAMILY}") for each in (small, large)]
        longer, larger = (after / before for before, after in zip(*costs, strict=True))
        report.table("Command", "100,000 episodes", "1,000,000", "Times as long", "Times the memory")
        report.row(
            "`learn`",
            *(f"{seconds:.0f} s, {megabytes:.0f} MB" for seconds, megabytes in costs),
            f"{report.goal('learn, time', longer, at_most=LINEAR):.1f}",
            f"{report.goal('learn, memory', larger, at_most=FLAT):.2f}",
        )
        times = _requests(corpus, large, data("1m-tool-runs"), stack)
    report.table("With 1,000,000 episodes", "Median", "Ratio")
    for name, spent in times.items():
        baseline = BEFORE if name in (BEFORE, AFTER) else QUEUE
        ratio = median(spent) / median(times[baseline])
        report.goal(name, ratio, at_most=NOISE if baseline == BEFORE else 2)
        report.row(name, f"{median(spent):.1f} ms", f"{ratio:.2f}")


def _requests(
    corpus: Corpus, scanned: DataSet, unscanned: DataSet, stack: ExitStack
) -> dict[str, list[float]]:
    admin = scanned.token("--role", "admin", "--user", "ada")
    agents = {BEFORE: unscanned.token("--role", "agent"), AFTER: scanned.token("--role", "agent")}
    servers = {
        BEFORE: stack.enter_context(unscanned.serving()),
        AFTER: stack.enter_context(scanned.serving()),
    }
    server = servers[AFTER]
    cookie = sign_in(scanned, server)
    listed = server.send(
        "GET", f"/api/v1/families/{FAMILY}/patterns?limit=15", Authorization=f"Bearer {admin}"
    )
    patterns = listed.json()["items"]
    # An approved lesson adds the rates before and since to a pattern's row.
    for proposal in filter(None, (each["proposal"] for each in patterns)):
        server.post(f"/api/v1/proposals/{proposal}/decision", admin, action="approve", revision=1)
    pages = {
        QUEUE: "",
        "The patterns page": f"families/{FAMILY}/patterns",
        "The largest pattern's page": f"patterns/{patterns[0]['id']}",
        "The family's page": f"families/{FAMILY}",
    }
    times = defaultdict(list)
    for number in range(ROUNDS):
        for name, path in pages.items():
            times[name].append(server.send("GET", f"/p/default/{path}", Cookie=cookie).milliseconds)
        for name, token in agents.items():
            episode = tool_run(corpus, number, ROUNDS) | {"session": str(time.time_ns())}
            times[name].append(servers[name].post("/api/v1/episodes", token, **episode).milliseconds)
    return times
