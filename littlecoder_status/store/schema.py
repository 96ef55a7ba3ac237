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
    # Format 1 named a history by a chain of hashes, which only a request can turn into places. So its edits stay in
    # `edits`, and format_1.py takes them up at a conversation's next request; until then, its `newest_mark` is null.
    [
        "ALTER TABLE conversations ADD COLUMN newest_mark TEXT",
        "ALTER TABLE conversations ADD COLUMN relayed TEXT",
        "ALTER TABLE conversations ADD COLUMN response_id TEXT",
        "ALTER TABLE conversations ADD COLUMN reason TEXT",
        "ALTER TABLE conversations ADD COLUMN side INTEGER DEFAULT 0",
        "ALTER TABLE conversations ADD COLUMN parent TEXT",
        "ALTER TABLE conversations ADD COLUMN agent TEXT",
        "ALTER TABLE conversations ADD COLUMN focus TEXT",
        "ALTER TABLE conversations ADD COLUMN mends INTEGER DEFAULT 0",
        "ALTER TABLE conversations ADD COLUMN refusal TEXT",
        "ALTER TABLE conversations ADD COLUMN contents TEXT",
        "CREATE INDEX conversations_by_relayed ON conversations (relayed, active)",
        "CREATE INDEX conversations_by_parent ON conversations (parent)",
        "ALTER TABLE responses ADD COLUMN seconds REAL",
        "ALTER TABLE responses ADD COLUMN awaits_tools INTEGER",
        "ALTER TABLE responses ADD COLUMN parts TEXT",
        """CREATE TABLE traces (
            conversation TEXT, mark TEXT, words TEXT, output_checksum INTEGER, output_length INTEGER,
            UNIQUE (conversation, mark)
        )""",
        "CREATE INDEX traces_by_mark ON traces (mark)",
        """CREATE TABLE handovers (
            conversation TEXT, turn INTEGER, anchor TEXT, start_mark TEXT, start_offset INTEGER,
            origin_mark TEXT, origin_offset INTEGER, summary TEXT, text TEXT, basis TEXT,
            UNIQUE (conversation, anchor, start_mark, start_offset)
        )""",
        "CREATE INDEX handovers_by_conversation ON handovers (conversation)",
        """CREATE TABLE message_edits (
            conversation TEXT, kind TEXT, mark TEXT, offset INTEGER, anchor TEXT, original INTEGER, content TEXT
        )""",
        "CREATE INDEX message_edits_by_conversation ON message_edits (conversation)",
        "CREATE TABLE clocks (conversation TEXT, name TEXT, times TEXT, UNIQUE (conversation, name))",
        "CREATE TABLE pins (conversation TEXT, text TEXT, UNIQUE (conversation, text))",
    ],
    # A basis names the texts that are words or rules, and profiles sort those otherwise. So it is taken anew from a
    # conversation's next request; until then, its `profile` is null.
    [
        "ALTER TABLE conversations ADD COLUMN profile TEXT",
        "ALTER TABLE conversations ADD COLUMN tip TEXT",
        "ALTER TABLE conversations ADD COLUMN folder TEXT",
        "ALTER TABLE conversations ADD COLUMN compacted_in INTEGER",
        "ALTER TABLE conversations ADD COLUMN extra_mends TEXT",
        "ALTER TABLE handovers RENAME TO old_handovers",
        """CREATE TABLE handovers (
            conversation TEXT, turn INTEGER, anchor TEXT, start_mark TEXT, start_offset INTEGER,
            origin_mark TEXT, origin_offset INTEGER, basis TEXT, head INTEGER, not_for TEXT, in_use INTEGER,
            summary TEXT, text TEXT
        )""",
        """INSERT INTO handovers SELECT
            conversation, turn, anchor, start_mark, start_offset, origin_mark, origin_offset, '', NULL, NULL,
            rowid IN (SELECT max(rowid) FROM old_handovers GROUP BY conversation), summary, text
        FROM old_handovers ORDER BY rowid""",
        "DROP TABLE old_handovers",
        "CREATE INDEX handovers_by_conversation ON handovers (conversation)",
        "ALTER TABLE message_edits ADD COLUMN turn INTEGER",
        "ALTER TABLE message_edits ADD COLUMN not_for TEXT",
        "ALTER TABLE pins RENAME TO old_pins",
        "CREATE TABLE pins (conversation TEXT, text TEXT, made_at TEXT, seen_at TEXT)",
        "INSERT INTO pins SELECT conversation, text, NULL, NULL FROM old_pins ORDER BY rowid",
        "DROP TABLE old_pins",
        "CREATE INDEX pins_by_conversation ON pins (conversation)",
        "CREATE TABLE tips (conversation TEXT, anchor TEXT, tip TEXT, UNIQUE (conversation, anchor, tip))",
        "CREATE TABLE system_prompts (conversation TEXT, anchor TEXT, content TEXT, UNIQUE (conversation, anchor))",
        "CREATE TABLE orders (conversation TEXT, id TEXT, command TEXT, run TEXT, state TEXT, answer TEXT, at REAL)",
    ],
    # Format 3 knew a compaction only by its turn, and its size only from the log. No column goes, since a proxy of
    # that release may still be running.
    [
        """CREATE TABLE revisions (
            conversation TEXT, id TEXT, parent TEXT, kind TEXT, anchor TEXT, not_for TEXT, turn INTEGER,
            method TEXT, reason TEXT, tokens_before INTEGER, tokens_after INTEGER, undone INTEGER
        )""",
        "CREATE INDEX revisions_by_conversation ON revisions (conversation)",
        """CREATE TABLE aliases (
            conversation TEXT, alias TEXT, name TEXT, is_distinct INTEGER, UNIQUE (alias, conversation)
        )""",
        "CREATE INDEX aliases_by_conversation ON aliases (conversation)",
        """CREATE TABLE openings (
            conversation TEXT, name TEXT UNIQUE, agent TEXT, server TEXT, folder TEXT, path TEXT, body TEXT
        )""",
        "CREATE TABLE proxies (run TEXT PRIMARY KEY, agent TEXT, watches INTEGER, settings TEXT, until REAL)",
        "CREATE TABLE windows (name TEXT PRIMARY KEY, claims TEXT, size INTEGER, at REAL)",
        """UPDATE conversations AS helper SET parent = (
            SELECT id FROM conversations WHERE run = helper.run AND NOT nested AND NOT side
            AND started <= helper.started ORDER BY started DESC
        ) WHERE nested AND parent IS NULL""",
        "ALTER TABLE responses ADD COLUMN output_ms REAL",
        "ALTER TABLE responses ADD COLUMN kept_out INTEGER",
        "ALTER TABLE conversations ADD COLUMN repeats INTEGER",
        "ALTER TABLE conversations ADD COLUMN revision TEXT",
        "ALTER TABLE conversations ADD COLUMN whole_system TEXT",
        "ALTER TABLE conversations ADD COLUMN agents_summary TEXT",
        "ALTER TABLE handovers ADD COLUMN revision TEXT",
        "ALTER TABLE handovers ADD COLUMN summarised_mark TEXT",
        "ALTER TABLE handovers ADD COLUMN summarised_offset INTEGER",
        "ALTER TABLE message_edits ADD COLUMN revision TEXT",
        "ALTER TABLE system_prompts ADD COLUMN revision TEXT",
        "ALTER TABLE events ADD COLUMN revision TEXT",
        "UPDATE handovers SET revision = 'turn ' || turn WHERE head IS NOT NULL",
        """UPDATE handovers SET revision = 'clear ' || turn
            WHERE summary = json_quote('') AND head IS NULL AND origin_mark IS NOT NULL""",
        "UPDATE message_edits SET revision = 'turn ' || turn WHERE kind IN ('drop', 'shorten')",
        """INSERT INTO revisions (conversation, id, parent, kind, anchor, not_for, turn)
            SELECT
                conversation, revision, lag(revision) OVER (PARTITION BY conversation ORDER BY turn, revision),
                iif(revision LIKE 'clear %', 'clear', 'compaction'), anchor, not_for, turn
            FROM (
                SELECT conversation, revision, anchor, not_for, turn FROM handovers
                UNION ALL SELECT conversation, revision, anchor, not_for, turn FROM message_edits
            )
            WHERE revision IS NOT NULL GROUP BY conversation, revision ORDER BY turn, revision""",
        # For now, `tokens_before` holds what was freed since the last undo in that turn.
        """UPDATE revisions SET tokens_before = (
            SELECT sum(tokens) FROM events
            WHERE conversation = revisions.conversation AND turn = revisions.turn AND kind = 'compaction'
            AND rowid > (
                SELECT coalesce(max(rowid), 0) FROM events
                WHERE conversation = revisions.conversation AND turn = revisions.turn AND kind = 'undo'
            )
        )""",
        """UPDATE revisions SET tokens_after = coalesce(
            (
                SELECT input + coalesce(cache_read, 0) FROM responses
                WHERE conversation = revisions.conversation AND turn = revisions.turn AND kind = 'turn'
            ),
            (SELECT max(base_tokens - tokens_before, 0) FROM conversations WHERE id = revisions.conversation)
        )""",
        "UPDATE revisions SET tokens_before = tokens_before + tokens_after",
        """UPDATE conversations SET revision = (
            SELECT id FROM revisions WHERE conversation = conversations.id
            AND (id = 'turn ' || compacted_in OR (kind = 'clear' AND turn > compacted_in)) ORDER BY rowid DESC
        )""",
    ],
    # Format 4 marked the handover in use. Now the current revision leads to it, so each handover needs a revision.
    [
        """INSERT INTO revisions (conversation, id, parent, kind, anchor, not_for, turn)
            SELECT conversation, 'handover ' || rowid,
                'handover ' || lag(rowid) OVER (PARTITION BY conversation ORDER BY rowid),
                'compaction', anchor, not_for, coalesce(turn, 0)
            FROM handovers WHERE revision IS NULL ORDER BY rowid""",
        """UPDATE revisions SET parent = (
            SELECT 'handover ' || max(rowid) FROM handovers
            WHERE conversation = revisions.conversation AND revision IS NULL
        ) WHERE parent IS NULL AND id NOT LIKE 'handover %'""",
        "UPDATE handovers SET revision = 'handover ' || rowid WHERE revision IS NULL",
        """UPDATE conversations SET revision = (
            SELECT revision FROM handovers WHERE conversation = conversations.id AND in_use
        ) WHERE revision IS NULL""",
        "CREATE TABLE replies (conversation TEXT, name TEXT, content TEXT, UNIQUE (name, conversation))",
        """CREATE TABLE pin_notes (
            conversation TEXT, revision TEXT, anchor TEXT, mark TEXT, offset INTEGER, content TEXT
        )""",
        "ALTER TABLE revisions ADD COLUMN sent INTEGER",
        "CREATE INDEX pin_notes_by_conversation ON pin_notes (conversation)",
        "ALTER TABLE responses ADD COLUMN ran_away INTEGER",
        "ALTER TABLE conversations ADD COLUMN ended_by_lcs TEXT",
    ],
]
VERSION = len(MIGRATIONS)

# The tables that have a `conversation` column.
NEEDED_TO_GO_ON = (
    "edits",
    "traces",
    "tips",
    "aliases",
    "replies",
    "revisions",
    "handovers",
    "message_edits",
    "clocks",
    "system_prompts",
    "pins",
    "pin_notes",
)
NOT_NEEDED_TO_GO_ON = ("responses", "events", "orders", "openings")
