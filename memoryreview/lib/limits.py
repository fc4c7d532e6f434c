"""Every limit that docs/reference/api.md states."""

KB = 1024
MB = 1024 * KB

EPISODE_BYTES = 10 * MB
REQUEST_BYTES = 25 * MB
TEXT_BYTES = 100 * KB
BATCH_ITEMS = 1000
JSON_DEPTH = 100
SOURCES = 500
TARGETS = 100
TAGS = 50
TOOL_CALLS = 100
NAME_CHARACTERS = 200
PAGE_ITEMS = 500
RECALL_ITEMS = 100
DEFAULT_BUDGET_TOKENS = 2000
PATH_CHARACTERS = 500
SESSION_NOTES = 200
NOTE_CHARACTERS = 4000

# A web process's threads, for each kind of request.
THREADS = {"health": 1, "token": 1, "recall": 6, "mcp": 4, "read": 4, "write": 14}
# One for each of those, and for the two that answer agents' turns.
DATABASE_CONNECTIONS = sum(THREADS.values()) + 2
