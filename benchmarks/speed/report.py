"""Prints Markdown tables, and keeps track of the goals."""

from statistics import quantiles


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []

    def table(self, *columns: str) -> None:
        print()
        self.row(*columns)
        print("|---" * len(columns) + "|")

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    def goal(self, name: str, value: float, *, at_least: float = 0, at_most: float = float("inf")) -> float:
        if not at_least <= value <= at_most:
            self.missed.append(f"{name}: {value:.2f}")
        return value

    def status(self) -> int:
        print("\n" + ("\n".join(f"Missed: {goal}" for goal in self.missed) or "Every goal is met."))
        return int(bool(self.missed))


def p95(values: list[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]
