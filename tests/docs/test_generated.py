import runpy

from tests.paths import DOCS


def test_the_generated_reference_is_up_to_date():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    outdated = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert not outdated, f"Out of date: {', '.join(outdated)}. Run `python docs/generate.py`."
