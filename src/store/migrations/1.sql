-- Format version 1. Times and durations are milliseconds.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    cluster TEXT NOT NULL,
    -- JSON: health, and what is known of its backlog.
    status TEXT NOT NULL,
    UNIQUE (address, cluster)
);

-- Every log that a source lists. It outlives its run, so that a pruned run is not read again.
CREATE TABLE logs (
    source INTEGER NOT NULL,
    key TEXT NOT NULL,
    version TEXT NOT NULL,
    state TEXT NOT NULL,
    is_backlog INTEGER NOT NULL,
    -- JSON, for logs that failed or are being watched.
    notes TEXT,
    unlisted_since INTEGER,
    PRIMARY KEY (source, key)
) WITHOUT ROWID;
CREATE INDEX logs_unfinished ON logs (state) WHERE state IN ('failed', 'watched');
CREATE INDEX logs_unlisted ON logs (unlisted_since) WHERE unlisted_since IS NOT NULL;

-- How far a running application's log has been read: compressed JSON.
CREATE TABLE checkpoints (
    source INTEGER NOT NULL,
    key TEXT NOT NULL,
    reading BLOB NOT NULL,
    UNIQUE (source, key)
);

CREATE TABLE runs (
    -- A hash of cluster, application id, attempt and start time.
    id INTEGER NOT NULL UNIQUE,
    arrival INTEGER PRIMARY KEY,
    cluster TEXT NOT NULL,
    job TEXT NOT NULL,
    app_id TEXT NOT NULL,
    user TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    recorded INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    is_running INTEGER NOT NULL,
    is_backlog INTEGER NOT NULL,
    -- Whether it was seen running. Such a run is never late, even if another of its job ends after it.
    was_watched INTEGER NOT NULL,
    -- Whether it succeeded, was read whole and is a batch job's, and so belongs in baselines.
    is_comparable INTEGER NOT NULL,
    -- Whether the lives of its job's findings have taken it into account.
    is_judged INTEGER NOT NULL,
    -- A hash of the baseline that its regression was worked out against. Null without a regression.
    regression_basis INTEGER,
    duration INTEGER NOT NULL,
    core_time INTEGER NOT NULL,
    output_records INTEGER NOT NULL,
    avoidable_core_time INTEGER NOT NULL,
    finding_count INTEGER NOT NULL,
    dearest_rule TEXT
);
CREATE INDEX runs_of_job ON runs (cluster, job, ended);
CREATE INDEX runs_by_end ON runs (ended, cluster, job, dearest_rule, core_time, avoidable_core_time, outcome);
CREATE INDEX runs_by_record ON runs (recorded);
CREATE INDEX runs_by_app ON runs (app_id);

-- Compressed JSON.
CREATE TABLE profiles (
    arrival INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    report BLOB NOT NULL,
    outline BLOB NOT NULL
);

-- The runs that the counters include.
CREATE TABLE counted (run INTEGER PRIMARY KEY, time INTEGER NOT NULL);
CREATE INDEX counted_by_time ON counted (time);

CREATE TABLE counters (
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    rule TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (name, scope, rule)
) WITHOUT ROWID;

CREATE TABLE jobs (
    cluster TEXT NOT NULL,
    job TEXT NOT NULL,
    -- The earliest end among runs that were recorded and whose consequences are still to be drawn.
    unsettled_since INTEGER,
    judged_until INTEGER,
    ended INTEGER,
    recorded INTEGER NOT NULL,
    overdue_at INTEGER,
    is_missing INTEGER NOT NULL DEFAULT 0,
    -- JSON.
    rhythm TEXT,
    latest TEXT,
    UNIQUE (cluster, job)
);
CREATE INDEX jobs_unsettled ON jobs (unsettled_since) WHERE unsettled_since IS NOT NULL;
CREATE INDEX jobs_overdue ON jobs (overdue_at) WHERE overdue_at IS NOT NULL;
CREATE INDEX jobs_by_record ON jobs (recorded);

CREATE TABLE lives (
    cluster TEXT NOT NULL,
    job TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- When it last became new or was resolved, outside a backlog.
    turned INTEGER,
    life TEXT NOT NULL,
    UNIQUE (cluster, job, fingerprint),
    FOREIGN KEY (cluster, job) REFERENCES jobs (cluster, job) ON DELETE CASCADE
);
CREATE INDEX lives_by_turn ON lives (turned) WHERE turned IS NOT NULL;

-- Changes that wait for a place in a message.
CREATE TABLE news (id INTEGER PRIMARY KEY, channel TEXT NOT NULL, time INTEGER NOT NULL, news TEXT NOT NULL);

-- Messages that wait to be delivered.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    channel TEXT NOT NULL,
    created INTEGER NOT NULL,
    message TEXT NOT NULL,
    tries INTEGER NOT NULL DEFAULT 0,
    retry_at INTEGER NOT NULL DEFAULT 0,
    error TEXT
);

CREATE TABLE channels (name TEXT PRIMARY KEY, status TEXT NOT NULL);
