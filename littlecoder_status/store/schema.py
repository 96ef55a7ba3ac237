"""The store's format. A released version is never edited: append a migration, and test it on a saved store."""

MIGRATIONS = [
    [
        """CREATE TABLE conversations (
            id TEXT PRIMARY KEY, run TEXT, header TEXT, nested INTEGER, metered_only INTEGER,
            title TEXT, started REAL, active REAL,
            opening TEXT, root TEXT, head TEXT, length INTEGER, last_calls TEXT, system TEXT, tools TEXT,
            first_reply TEXT, awaits_tools INTEGER, highest_limit INTEGER,
            base_key TEXT, base_length INTEGER, base_tokens INTEGER,
            model TEXT, thinking TEXT, n_ctx INTEGER, n_ctx_source TEXT, watchdog TEXT, pending TEXT,
            activity TEXT, activity_until REAL, turns INTEGER,
            responses INTEGER, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER,
            cache_hit REAL, context_tokens INTEGER, compactions INTEGER, trims INTEGER
        )""",
        "CREATE INDEX conversations_by_opening ON conversations (opening, active)",
        "CREATE INDEX conversations_by_header ON conversations (header, active)",
        "CREATE INDEX conversations_by_run ON conversations (run, active)",
        "CREATE INDEX conversations_by_activity ON conversations (active)",
        """CREATE TABLE responses (
            conversation TEXT, at REAL, turn INTEGER, kind TEXT, n_ctx INTEGER, compact_at REAL,
            input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, prompt_ms REAL
        )""",
        "CREATE INDEX responses_by_conversation ON responses (conversation)",
        "CREATE TABLE edits (conversation TEXT, kind TEXT, turn INTEGER, edit TEXT)",
        "CREATE INDEX edits_by_conversation ON edits (conversation, kind)",
        """CREATE TABLE events (
            conversation TEXT, at REAL, turn INTEGER, kind TEXT, text TEXT, tokens INTEGER, seconds REAL
        )""",
        "CREATE INDEX events_by_conversation ON events (conversation)",
    ],
]
VERSION = len(MIGRATIONS)
