"""Prints what an import added, for `import` and `upload`."""

import json
from typing import Any

import click


def print_summary(summary: dict[str, Any], *, dry_run: bool, as_json: bool) -> None:
    counts = f"{count(summary['episodes'], 'episode')} and {count(summary['proposals'], 'proposal')}"
    if summary["cases"]:
        counts = f"{count(summary['cases'], 'case')}, {counts}"
    if as_json:
        optional = ("left_out", "withdrawn", "stores", "notes")
        click.echo(
            json.dumps({name: value for name, value in summary.items() if value or name not in optional})
        )
    elif not summary["errors"]:
        skipped = f" Skipped {count(summary['skipped'], 'repeat')}." if summary["skipped"] else ""
        click.echo(f"{'Would add' if dry_run else 'Added'} {counts}.{skipped}")
        if summary["withdrawn"]:
            click.echo(
                f"Waiting proposals of an earlier copy, withdrawn by this one: {summary['withdrawn']:,}."
            )
        for what, number in summary["left_out"].items():
            click.echo(f"Left out {what}: {number:,}.")
        for note in summary["notes"]:
            click.echo(note)
    if summary["errors"]:
        partly = not dry_run and any(summary[name] for name in ("episodes", "proposals", "cases"))
        ending = f"Added {counts} before that." if partly else "Nothing was imported."
        click.echo("\n".join([*summary["errors"], ending]), err=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
