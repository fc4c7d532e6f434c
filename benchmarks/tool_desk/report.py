"""Pools the seeds' marks, and draws them as SVG."""

from collections.abc import Iterator, Sequence
from html import escape
from statistics import fmean
from typing import Any

from benchmarks.scores import accuracy, difference

_LABELS = {
    "none": "No memory",
    "forced": "Forced rewriting",
    "errors": "The errors alone",
    "episodes": "Raw episodes",
    "gated": "Gated lessons",
    "withdrawn": "Gated, then withdrawn",
}
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 176, 556, 72, 36


def pool(seeds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def marks(scored: Sequence[dict[str, Any]]) -> list[int]:
        return [int(mark) for each in scored for mark in each["marks"]]

    arms = {name: [seed["arms"][name] for seed in seeds] for name in _LABELS}
    checkpoints = zip(*(seed["checkpoints"] for seed in seeds), strict=True)
    none, gated = marks(arms["none"]), marks(arms["gated"])
    return {
        "arms": {
            name: accuracy(marks(scored)) | {"tokens": round(fmean(each["tokens"] for each in scored))}
            for name, scored in arms.items()
        },
        "gated_against": {name: difference(gated, marks(arms[name])) for name in arms if name != "gated"},
        "checkpoints_against_none": [difference(marks(each), none) for each in checkpoints],
    }


def draw(results: dict[str, Any]) -> str:
    """It has its own background, so it reads on light and dark pages."""
    arms, height = results["pooled"]["arms"], _TOP + _ROW * len(_LABELS) + 16
    title = escape(f"Tasks that {results['model']} got right with no error")
    method = f"{arms['none']['cases']} held-out tasks at the tool desk. Lines are 95% intervals."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        f'height="{height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
        f'<title>{title}</title><rect width="{_WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<text x="24" y="30" font-size="16" font-weight="600">{title}</text>',
        f'<text x="24" y="50">{method}</text>',
        *(part for row, name in enumerate(_LABELS) for part in _bar(name, arms[name], _TOP + _ROW * row)),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _bar(name: str, arm: dict[str, Any], top: int) -> Iterator[str]:
    share = arm["right"] / arm["cases"]
    end, low, high = (round(each * (_RIGHT - _LEFT), 1) for each in (share, arm["low"], arm["high"]))
    yield f'<g transform="translate({_LEFT} {top})">'
    yield f'<text x="-12" y="17" text-anchor="end">{_LABELS[name]}</text>'
    yield f'<rect width="{_RIGHT - _LEFT}" height="24" fill="#f3f5f7"/>'
    yield f'<rect width="{end}" height="24" fill="{"#3fbf9a" if name == "gated" else "#b6bec8"}"/>'
    yield f'<path d="M{low} 7v10v-5H{high}v-5v10" fill="none" stroke="#1f2328"/>'
    yield f'<text x="{_RIGHT - _LEFT + 12}" y="17">{share:.0%}, with {arm["tokens"]} tokens</text></g>'
