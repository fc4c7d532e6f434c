import shutil

from click.testing import CliRunner

from memoryreview.cli import main
from tests.adapters.helpers import waiting


def change(path, old, new):
    data = path.read_bytes()
    assert old.encode() in data
    path.write_bytes(data.replace(old.encode(), new.encode(), 1))


def append(path, text):
    path.write_text(path.read_text() + text)


def queue(world):
    return sorted((each["op"], each["text"]) for each in waiting(world))


def snapshot(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def check_out(root, files, *, ignored=()):
    """Do to a folder what git would: make it hold these files, and leave the ignored ones as they are."""
    kept = {name: data for name, data in snapshot(root).items() if name in ignored}
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    for name, data in ({name: data for name, data in files.items() if name not in ignored} | kept).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(data)


def approve(world):
    """Newest first, so that the order of approval cannot pass for the order of the file."""
    for proposal in sorted(waiting(world), key=lambda each: each["created_at"], reverse=True):
        edits = {"confidence": 0.8} if proposal["op"] == "add" else {}
        world.decide(proposal, edits=edits)


def import_and_approve(world, *paths):
    ran = CliRunner().invoke(
        main, ["import", *map(str, paths), "--family", "refunds"], catch_exceptions=False
    )
    assert ran.exit_code == 0, ran.output
    approve(world)
