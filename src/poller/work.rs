//! Carries out one task. It touches no state: what it returns is stored by the pass.

use std::sync::atomic::{AtomicU64, Ordering};

use super::plan::{Step, Task};
use crate::analysis::{AnalysisError, Policy, Reader, Reading};
use crate::history::{Checkpoint, LogNotes, LogState, LogStatus, Record};
use crate::source::{Entry, Feed, Log, SourceError};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// A smaller log is not worth more threads, since other logs are being read beside it.
const PARALLEL_FROM: Bytes = Bytes::mib(2);
/// A running application that shows no streaming query at first gets one more look after this long.
const SECOND_LOOK: Millis = Millis::minutes(10);
/// The pause after each failure of a log, the last being repeated.
const PAUSES: [Millis; 8] = [
    Millis::ZERO,
    Millis::ZERO,
    Millis::minutes(1),
    Millis::minutes(5),
    Millis::minutes(20),
    Millis::hours(1),
    Millis::hours(4),
    Millis::hours(24),
];

pub struct Worker<'a> {
    pub feed: &'a Feed,
    pub policy: &'a Policy,
    pub running_budget: Bytes,
}

#[derive(Default)]
pub struct Done {
    pub key: String,
    pub status: LogStatus,
    pub records: Vec<Record>,
    /// `None` leaves the stored checkpoint as it is, and `Some(None)` removes it.
    pub checkpoint: Option<Option<Checkpoint>>,
    pub bytes_read: Bytes,
    pub error: Option<SourceError>,
}

impl Worker<'_> {
    pub fn run(&self, task: &Task) -> Done {
        let bytes_read = AtomicU64::new(0);
        let attempt = std::panic::AssertUnwindSafe(|| self.attempt(task, &bytes_read));
        // Whatever one log sets off, the other logs are still read.
        let outcome = std::panic::catch_unwind(attempt)
            .unwrap_or_else(|_| Err(anyhow::anyhow!("it set off a bug in ignis")));
        let done = outcome.unwrap_or_else(|error| failed(task, error));
        Done { key: task.entry.key.clone(), bytes_read: Bytes(bytes_read.load(Ordering::Relaxed)), ..done }
    }

    fn attempt(&self, task: &Task, bytes_read: &AtomicU64) -> anyhow::Result<Done> {
        let (entry, is_server) = (&task.entry, self.feed.source.is_server());
        let mut notes = LogNotes {
            error: None,
            faults: 0,
            mishaps: 0,
            ..task.status.notes.as_deref().cloned().unwrap_or_default()
        };
        let restored = task.checkpoint.as_ref().and_then(Checkpoint::restore);
        let mut done = Done {
            status: LogStatus { version: entry.version.clone(), notes: None, ..task.status.clone() },
            ..Done::default()
        };
        let mut reading = match restored {
            Some(mut reading) if task.step == Step::Recheck => {
                done.records.push(self.record(&mut reading, entry, Some(&notes), true)?);
                done.status.notes = Some(notes.into());
                return Ok(done);
            }
            // A server sends the whole log each time, and reading it anew is the safe way through that.
            restored => restored.filter(|_| !is_server).unwrap_or_default(),
        };
        let was_watched = task.checkpoint.is_some();
        let logs = self.feed.source.open(entry)?;
        let reader = |log: &Log| {
            let threads = if log.files.size() < PARALLEL_FROM { 1 } else { Reader::most_threads() };
            Reader { threads, bytes_read, observer: None }
        };
        let [log] = logs.as_slice() else {
            for log in &logs {
                done.records.push(self.record(&mut Reading::whole(log, reader(log))?, entry, None, false)?);
            }
            done.status.state = LogState::Recorded;
            return Ok(done);
        };

        done.checkpoint = was_watched.then_some(None);
        if task.step != Step::Record || (was_watched && !entry.is_finished) {
            reading.catch_up(log, reader(log))?;
            if !reading.app.has_end_event {
                self.note_look(&mut notes, &reading, entry, log);
                // Kept for a log that has gone quiet too, since it may grow again.
                done.checkpoint =
                    Some((notes.is_streaming || !is_server).then(|| Checkpoint::of(&reading)).transpose()?);
                done.status.notes = Some(notes.clone().into());
            }
            if task.step != Step::Record && !reading.app.has_end_event {
                done.records.extend(
                    notes
                        .is_streaming
                        .then(|| self.record(&mut reading, entry, Some(&notes), true))
                        .transpose()?,
                );
                (done.status.state, done.status.is_backlog) = (LogState::Watched, false);
                return Ok(done);
            }
        }
        reading.finish(log, reader(log))?;
        if is_server && entry.is_finished && !reading.app.has_end_event {
            return Err(SourceError::unavailable(
                "the server lists it as finished, but its download stops short of the end",
            )
            .into());
        }
        let mut record = self.record(&mut reading, entry, done.status.notes.as_deref(), false)?;
        record.was_watched = task.status.state == LogState::Watched;
        done.records.push(record);
        done.status.state = LogState::Recorded;
        Ok(done)
    }

    /// Notes what a look at a running application showed, and when the next may be.
    fn note_look(&self, notes: &mut LogNotes, reading: &Reading, entry: &Entry, log: &Log) {
        let (app, now) = (&reading.app, Timestamp::now());
        if notes.last_read > Timestamp(0) && entry.modified > notes.modified {
            notes.longest_pause = notes.longest_pause.max(Some(entry.modified.since(notes.modified)));
        }
        notes.is_streaming = !app.streams.is_empty();
        // Until it has run a stage, a young application may yet turn out to be anything.
        let looks_like_batch = !notes.is_streaming && app.stage_count > Count::ZERO;
        let is_second_look = notes.not_before.since(notes.last_read) >= SECOND_LOOK;
        notes.is_batch =
            !notes.is_streaming && (entry.modified.since(app.started()) >= SECOND_LOOK || is_second_look);
        // A log that is larger than the budget of a pass uses up that of the next minutes.
        let pause = Millis::minutes((log.files.size() / self.running_budget) as u64);
        notes.not_before = now + if looks_like_batch { SECOND_LOOK } else { pause };
        (notes.last_read, notes.modified, notes.job) = (now, entry.modified, Some(self.policy.job_of(app)));
    }

    fn record(
        &self,
        reading: &mut Reading,
        entry: &Entry,
        watched: Option<&LogNotes>,
        is_running: bool,
    ) -> anyhow::Result<Record> {
        // Only a local disk shows what Spark writes at once. Elsewhere logs arrive in bursts, and
        // a silence counts only as far as it outlasts the pauses seen so far.
        let is_live = self.feed.source.is_local() && !reading.app.is_databricks;
        let allowance = watched.and_then(|notes| {
            if is_live { Some(Millis::ZERO) } else { notes.longest_pause.map(|pause| pause.times(2.0)) }
        });
        let silence = allowance.map(|allowance| Timestamp::now().since(entry.modified) - allowance);
        let mut profile = reading.profile(self.policy, silence.unwrap_or_default());
        profile.report.run.history_url =
            self.feed.link(&profile.report.app_id, profile.report.run.attempt_id.as_deref());
        Record::new(profile, is_running)
    }
}

fn failed(task: &Task, error: anyhow::Error) -> Done {
    let error = match (error.downcast_ref::<AnalysisError>(), error.downcast_ref::<SourceError>()) {
        (Some(AnalysisError::Source(error)), _) | (_, Some(error)) => error.clone(),
        _ => SourceError::BadLog(format!("{error:#}")),
    };
    if matches!(error, SourceError::Down(_)) {
        return Done { status: task.status.clone(), error: Some(error), ..Done::default() };
    }
    let mut notes = task.status.notes.clone().unwrap_or_default();
    if task.status.version != task.entry.version && task.step == Step::Record {
        (notes.faults, notes.mishaps) = (0, 0);
    }
    let pause = PAUSES[(notes.faults.saturating_add(notes.mishaps) as usize).min(PAUSES.len() - 1)];
    *(if matches!(error, SourceError::BadLog(_)) { &mut notes.faults } else { &mut notes.mishaps }) += 1;
    (notes.error, notes.not_before) = (Some(error.to_string()), Timestamp::now() + pause);
    let status = LogStatus {
        version: task.entry.version.clone(),
        state: LogState::Failed,
        notes: Some(notes),
        ..task.status.clone()
    };
    Done { status, error: Some(error), ..Done::default() }
}
