PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE conversations (
            id TEXT PRIMARY KEY, run TEXT, header TEXT, nested INTEGER, metered_only INTEGER,
            title TEXT, started REAL, active REAL,
            opening TEXT, root TEXT, head TEXT, length INTEGER, last_calls TEXT, system TEXT, tools TEXT,
            first_reply TEXT, awaits_tools INTEGER, highest_limit INTEGER,
            base_key TEXT, base_length INTEGER, base_tokens INTEGER,
            model TEXT, thinking TEXT, n_ctx INTEGER, n_ctx_source TEXT, watchdog TEXT, pending TEXT,
            activity TEXT, activity_until REAL, turns INTEGER,
            responses INTEGER, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER,
            cache_hit REAL, context_tokens INTEGER, compactions INTEGER, trims INTEGER
        );
INSERT INTO "conversations" VALUES('dc89267d','a491ff80',NULL,0,0,'Go.',1.79822124899143147465e+09,1.79822124907160782814e+09,'75515815ac21eb350a16cf39','6069c52cb35994e8ee99672e','c00b773a079d39953f8af456',5,'055785656e62d98c4f68ebe8','38b48fcab6522ba8aeda0502','afc020bd95367b5c5cd7df5f','126e0b9af4f88d7a676230c3',0,0,'fbc80edaefbd24b691e140b3',5,510,'tiny',NULL,8192,'llama.cpp /props','armed',NULL,NULL,0.0,3,4,6924,85,6941,NULL,3.9215686274509806708e+01,513,1,1);
CREATE TABLE edits (conversation TEXT, kind TEXT, turn INTEGER, edit TEXT);
INSERT INTO "edits" VALUES('dc89267d','trim',3,'{"at": 4, "link": "c00b773a079d39953f8af456", "result": [3414938795, 18000], "text": "x\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\n\n[Only the first 30 lines are shown: this result has 9000 lines (18000 bytes), too large for the context window. Do not request it whole again. Search it, or read a line range.]"}');
INSERT INTO "edits" VALUES('dc89267d','compaction',3,'{"at": 3, "link": "5a78f34cf61ad3331da0e0c0", "results": [[2509163340, 6300]], "start": 3, "text": "[Earlier turns were compacted.]\n\n# User, the latest message when this was written\nGo.\n\n# Summary\nSCRIPTED SUMMARY. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work go\n\n# Files read\na.py\n\n# Files partly read\nb.py\n\nGo on from the summary. Do not re-read files, except lines needed for an edit.", "summary": "SCRIPTED SUMMARY. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work goes on as planned. The files so far were read and the work go", "origin": 0}');
CREATE TABLE events (
            conversation TEXT, at REAL, turn INTEGER, kind TEXT, text TEXT, tokens INTEGER, seconds REAL
        );
INSERT INTO "events" VALUES('dc89267d',1.79822124919321227071e+09,3,'trim','Trimmed the result of read b.py (18k characters): it did not fit the window.',NULL,NULL);
INSERT INTO "events" VALUES('dc89267d',1.79822124924382591246e+09,3,'compaction','Compacted the history from 82% to 6% of the window.',NULL,NULL);
INSERT INTO "events" VALUES('dc89267d',1.79822124924868893616e+09,3,'miss:compaction','lcs''s own compaction, or a clear, replaced the earlier history.',234,0.468);
CREATE TABLE responses (
            conversation TEXT, at REAL, turn INTEGER, kind TEXT, n_ctx INTEGER, compact_at REAL,
            input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, prompt_ms REAL
        );
INSERT INTO "responses" VALUES('dc89267d',1.79822124903193187716e+09,1,'turn',8192,80.0,208,3,0,NULL,416.0);
INSERT INTO "responses" VALUES('dc89267d',1.79822124906683039665e+09,2,'turn',8192,80.0,6325,3,208,NULL,12650.0);
INSERT INTO "responses" VALUES('dc89267d',1.79822124923128080363e+09,3,'summary',8192,80.0,81,76,6533,NULL,162.0);
INSERT INTO "responses" VALUES('dc89267d',1.79822124924821662899e+09,3,'turn',8192,80.0,310,3,200,NULL,620.0);
CREATE INDEX conversations_by_opening ON conversations (opening, active);
CREATE INDEX conversations_by_header ON conversations (header, active);
CREATE INDEX conversations_by_run ON conversations (run, active);
CREATE INDEX conversations_by_activity ON conversations (active);
CREATE INDEX responses_by_conversation ON responses (conversation);
CREATE INDEX edits_by_conversation ON edits (conversation, kind);
CREATE INDEX events_by_conversation ON events (conversation);
COMMIT;
