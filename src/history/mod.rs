//! The state file: logs seen, runs, jobs, the life of each finding, and the outbox. All SQL is here.

mod baseline;
mod columns;
mod counters;
mod file;
mod jobs;
mod life;
mod logs;
mod outbox;
mod prune;
mod runs;
mod settle;
mod sources;

use rusqlite::Connection;

pub use counters::Counter;
pub use file::{PassLock, default_state_file, state_directory};
pub use jobs::{FindingTally, JobKey, JobState, JobWaste, LatestRun};
pub use life::{Audience, Change, Life, News};
pub use logs::{Checkpoint, FailedLog, LogNotes, LogState, LogStatus};
pub use outbox::{ChannelStatus, Letter, NewsId, Waiting};
pub use runs::{Record, RunId, RunRow};
pub use sources::{SourceId, SourceStatus};

pub struct History {
    db: Connection,
}

impl History {
    /// Runs `work` so that all of its changes are stored, or none.
    pub fn transaction<T>(&self, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.db, rusqlite::TransactionBehavior::Immediate)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<usize> {
        self.db.prepare_cached(sql)?.execute(parameters)
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_map(parameters, read)?.collect()
    }

    /// The first column of the first row, if there is one.
    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
    ) -> rusqlite::Result<Option<T>> {
        Ok(self.rows(sql, parameters, |row| row.get(0))?.into_iter().next())
    }
}
