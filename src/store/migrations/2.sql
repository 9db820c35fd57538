-- From format 1 to 2. `scrub.rs` then rewrites the text that format 1 kept.

ALTER TABLE runs RENAME COLUMN dearest_rule TO main_rule;
-- The source that it was last read from, so that it can follow that to another cluster.
ALTER TABLE runs ADD COLUMN source INTEGER;

-- JSON, for a run that has grown since it was counted: what the counters have had of it.
ALTER TABLE counted ADD COLUMN amounts TEXT;

-- Runs were analyzed again, so findings may have gone without a fix.
ALTER TABLE jobs ADD COLUMN is_revised INTEGER NOT NULL DEFAULT 0;

ALTER TABLE lives RENAME TO findings;
ALTER TABLE findings RENAME COLUMN fingerprint TO key;
ALTER TABLE findings RENAME COLUMN life TO state;

-- It has reached some recipients, and waits for the others behind all new messages.
ALTER TABLE outbox ADD COLUMN is_remainder INTEGER NOT NULL DEFAULT 0;

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
