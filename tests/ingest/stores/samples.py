"""One small made-up file of each format, by the name under which it is saved."""

import json

INSTRUCTIONS = """\
# CLAUDE.md

@docs/setup.md

## Testing

- Run the whole suite before a release.
- Use the café fixture for any order.
  - It rolls back by itself.

### Mocks

Never:

- mock the clock
- mock the database

## Releasing

<!-- Ask Kim about this. -->

1. Bump the version.
2. Push the tag.

Then check it:

```sh
# not a heading

shop --version
```

## Ideas
"""

TOPIC = """\
---
name: Vouchers
description: Refunds of web orders
type: feedback
---

Refund as a café voucher.

**Why:** Cards are charged a fee.

**How to apply:** When the order came through the web shop.
"""

PLAYBOOK = """\
## REFUND RULES
[ref-00001] helpful=8 harmful=1 :: Look the order up first.
[ref-00002] helpful=0 harmful=0 :: When the café is closed: offer a voucher.

## EMPTY SECTION

## SNIPPETS
[code-00003] Page through the orders:
```python
## every page
orders = list(pages())
```
[code-00004] Close the session at the end.
"""

CHEATSHEET = """\
<cheatsheet>
Version: 3

SOLUTIONS AND PATTERNS

<memory_item>
<description>
Splitting a café bill:
Divide in cents, while n < total & n > 0.
</description>
<example>
divmod(1000, 3)
</example>
</memory_item>
** Count: 2

GENERAL STRATEGIES

<memory_item>
<example>Check the units last.</example>
** Count: 1 **
</memory_item>
</cheatsheet>
"""

OBSERVATIONS = """\
<observations>
Date: Dec 4, 2025
* 🔴 (14:30) User prefers the café by the station.
* 🟡 (14:31) Agent looked for order 88.
  * -> found it in the archive
  * ✅ sent the receipt

Date: Dec 5, 2025
* 🟢 (09:15) User may travel tomorrow.
</observations>
<current-task>
Book a train.
</current-task>
"""

WORKFLOWS = """\
## find_order
Given that you are on the café's home page, this workflow opens an order.
[link] Orders -> CLICK
[textbox] Number -> TYPE: {order-number}

## print_receipt
Given that an order is open, this workflow prints it.
[button] More -> CLICK
[button] Print -> CLICK
"""

TAGGED_WORKFLOWS = """\
## Summary Workflows

Workflow 1: Find an order
<think>
Orders are under the account menu.
</think>
<action>
click('12')
</action>

Workflow 2: Sign out
<think>
The link is in the footer.
</think>
<action>
click('90')
</action>
"""

STATEMENTS = """\
1. Opening the café's till SHOULD BE NECCESSARY to giving change.
2. Counting twice MAY CONTRIBUTE to closing the day.
3. Waiting DOES NOT CONTRIBUTE to the task.
"""

RUN = {
    "taskName": "give-change",
    "taskDescription": "Give the customer change.",
    "history": [{"rationale": "The coins are in it.", "action": "open till", "observation": "It opens."}],
    "finalScore": 40,
    "isCompleted": True,
    "summary": STATEMENTS,
}

MEMORIES = [
    {"id": "m-1", "memory": "Prefers the café", "user_id": "kim", "categories": ["food"], "updated_at": None},
    {
        "id": "m-2",
        "memory": "Is in Oslo",
        "user_id": "lee",
        "expiration_date": "2031-05-01",
        "metadata": None,
    },
]

BLOCKS = [
    {"label": "human", "value": "Runs a café.", "description": "What is known of the user."},
    {"label": "house_style", "value": "Answer in two lines.", "description": None},
    {"label": "scratch", "value": ""},
]
FIRST_AGENT_FILE = {"name": "desk", "core_memory": BLOCKS, "llm_config": {}, "messages": [{"role": "system"}]}
SECOND_AGENT_FILE = {
    "agents": [{"name": "desk", "block_ids": ["block-0", "block-1"], "messages": [{"role": "system"}]}],
    "blocks": [block | {"id": f"block-{number}"} for number, block in enumerate(BLOCKS)],
}

STATE = {
    "profile": {"global_customer_id": "crm-7", "home_city": "Tromsø", "loyalty": {"rail": "gold"}},
    "global_memory": {
        "notes": [
            {"text": "Prefers a window.", "last_update_date": "2025-04-05T", "keywords": ["seat_choice"]}
        ]
    },
    "session_memory": {"notes": [{"text": "This trip only: a pool."}]},
    "trip_history": {"trips": [{"to_city": "Paris"}]},
}


SKILL = """\
---
name: gift-wrap
description: Use when a customer asks for gift wrap.
---

# Gift wrap

1. Take the price tag off.
2. Ring it up:

   ```sh
   till add wrap
   ```
"""
CURSOR_RULE = """\
---
description: How the till is styled
globs: *.css,till/**/*.{ts,tsx}
alwaysApply: false
---

- Take colours from the café theme.
"""
CLAUDE_RULE = """\
---
paths:
  - "shop/views/**"
  - "**/*.{html,txt}"
---

Keep views short.
"""

HERMES = "The café opens at nine.\n§\nTo cash up:\n\n- Count twice (see § 4).\n§\nPrefers short answers."
GRAPH = [
    {"type": "entity", "name": "Café", "entityType": "shop", "observations": ["Opens at nine", "Has a till"]},
    {"type": "entity", "name": "default_user", "entityType": "person", "observations": ["Prefers tea"]},
    {"type": "entity", "name": "Depot", "entityType": "place", "observations": []},
    {"type": "relation", "from": "default_user", "to": "Café", "relationType": "works_at"},
]


def _json(value):
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


FILES = {
    "CLAUDE.md": ("markdown", INSTRUCTIONS),
    "SKILL.md": ("skill", SKILL),
    "till.mdc": ("cursor-rule", CURSOR_RULE),
    "views.md": ("claude-rule", CLAUDE_RULE),
    "vouchers.md": ("claude-memory", TOPIC),
    "USER.md": ("hermes", HERMES),
    "memory.jsonl": ("mcp-memory", "\n".join(json.dumps(each, ensure_ascii=False) for each in GRAPH)),
    "playbook.txt": ("ace", PLAYBOOK),
    "sheet.txt": ("cheatsheet", CHEATSHEET),
    "log.md": ("observe", OBSERVATIONS),
    "shop.txt": ("awm", WORKFLOWS),
    "site.txt": ("awm", TAGGED_WORKFLOWS),
    "summary.txt": ("clin", STATEMENTS),
    "run.json": ("clin", _json(RUN)),
    "all.json": ("mem0", _json({"results": MEMORIES})),
    "first.json": ("letta", _json(FIRST_AGENT_FILE)),
    "second.json": ("letta", _json(SECOND_AGENT_FILE)),
    "state.json": ("notes", _json(STATE)),
}
