import pytest

from tests.ingest.stores.samples import CLAUDE_RULE, CURSOR_RULE, SKILL, TOPIC
from tests.ingest.tables.reader import Result


def test_a_skill_is_one_entry_with_its_description_as_the_condition(store):
    result = store("SKILL.md", SKILL.replace("name:", "license: MIT\nname:"))
    assert result.said("text", "applies_when", "path") == [
        (
            SKILL[SKILL.index("# Gift") :].strip(),
            "Use when a customer asks for gift wrap.",
            "skills/gift-wrap/SKILL.md",
        )
    ]
    assert result.left_out == {"fields of front matter that are not about scope": 1}


@pytest.mark.parametrize(
    ("fields", "condition"),
    [
        (
            "description: Style: tills\nglobs: *.css, a/*.{ts,tsx}",
            "Style: tills — for files matching `*.css`, `a/*.{ts,tsx}`",
        ),
        ('globs: ["*.css", "*.ts"]', "For files matching `*.css`, `*.ts`"),
        ("globs: [*.css, *.ts]", "For files matching `*.css`, `*.ts`"),
        ("globs:\n  - **/*.css\n  - *.ts", "For files matching `**/*.css`, `*.ts`"),
        ("globs: *.css, *.ts # Styles\nalwaysApply: false # Rarely", "For files matching `*.css`, `*.ts`"),
        ("globs:\n  # Styles\n  - *.css # All\n\n  - *.ts", "For files matching `*.css`, `*.ts`"),
        ("description: >\n  Styling\n  tills\nglobs:", "Styling tills"),
        ("globs: *.css\nalwaysApply: true", "Always"),
        ("description:\nglobs:\nalwaysApply: false", "When asked for by name"),
    ],
)
def test_a_cursor_rules_scope_is_its_condition(store, fields, condition):
    assert store("a.mdc", f"---\n{fields}\n---\nUse the theme.\n").said("applies_when") == [(condition,)]


def test_a_claude_rule_is_known_by_its_paths_or_its_folder(store, tmp_path):
    assert store("views.md").said("applies_when") == [
        ("For files matching `shop/views/**`, `**/*.{html,txt}`",)
    ]
    (tmp_path / ".claude/rules/web").mkdir(parents=True)
    result = store(".claude/rules/web/style.md", "Use the theme.\n")
    assert result.said("applies_when", "path") == [("Always", "rules/web/style.md")]


def test_a_file_that_ends_in_its_front_matter_is_refused(store):
    assert "cut off" in store("SKILL.md", SKILL[:40]).error


def test_spaces_at_the_ends_of_lines_change_nothing(store):
    padded = store("SKILL.md", SKILL.replace("\n", " \n"))
    assert padded.said("text", "applies_when") == store("SKILL.md").said("text", "applies_when")


def test_a_repository_gives_its_agents_rules_and_no_other_hidden_file(tmp_path):
    files = {
        ".claude/CLAUDE.md": "Be brief.",
        ".claude/rules/web/agents.md": CLAUDE_RULE,
        ".claude/skills/wrap/SKILL.md": SKILL,
        ".claude/skills/wrap/runs.jsonl": "{",
        ".claude/projects/shop/memory/vouchers.md": TOPIC,
        ".claude/worktrees/copy/AGENTS.md": "Be slow.",
        ".cursor/rules/till.mdc": CURSOR_RULE,
        ".cursor/rules/older.md": CURSOR_RULE,
        ".cursorrules": "Be kind.",
        ".venv/AGENTS.md": "Be loud.",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [path for (path,) in Result(tmp_path).said("path")] == [
        "CLAUDE.md#1-h",
        "rules/web/agents.md",
        "skills/gift-wrap/SKILL.md",
        "rules/older.mdc",
        "rules/till.mdc",
        ".cursorrules#1-h",
    ]
