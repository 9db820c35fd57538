//! Carries out one task. It touches no state: what it returns is stored by the pass.

use std::sync::atomic::{AtomicU64, Ordering};

use super::plan::{Planner, Step, Task};
use super::silence;
use crate::analysis::{AnalysisError, Policy, Reader, Reading, Readings};
use crate::source::{Entry, Feed, Log, SourceError};
use crate::store::{Checkpoint, LogNotes, LogState, LogStatus, Record};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// A smaller log is not worth more threads, since other logs are being read beside it.
const PARALLEL_FROM: Bytes = Bytes::mib(2);
/// A running application that shows no streaming query at first gets one more look after this long.
const SECOND_LOOK: Millis = Millis::minutes(10);
/// A stream that fell silent this recently is news, even if that was before the first look.
const RECENT_STALL: Millis = Millis::days(1);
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
    pub planner: Planner,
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

/// One task under way.
struct Attempt<'a> {
    worker: &'a Worker<'a>,
    entry: &'a Entry,
    was_watched: bool,
    notes: LogNotes,
    done: Done,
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
        let (entry, notes) = (&task.entry, task.status.notes.as_deref().cloned().unwrap_or_default());
        let mut attempt = Attempt {
            worker: self,
            entry,
            was_watched: task.status.state == LogState::Watched,
            notes: LogNotes { error: None, faults: 0, transient_failures: 0, renewals: 0, ..notes },
            done: Done {
                status: LogStatus { version: entry.version.clone(), notes: None, ..task.status.clone() },
                checkpoint: task.checkpoint.is_some().then_some(None),
                ..Done::default()
            },
        };
        let restored = task
            .checkpoint
            .as_ref()
            .and_then(Checkpoint::restore)
            .filter(|reading| reading.agrees_with(self.policy));
        let mut reading = match restored {
            Some(reading) if task.step == Step::Recheck => return attempt.recheck(reading),
            // A server sends the whole log each time, and reading it anew is the safe way through that.
            restored => restored.filter(|_| !self.feed.source.is_server()).unwrap_or_default(),
        };
        let logs = self.feed.source.open(entry)?;
        let size: Bytes = logs.iter().map(|log| log.files.size()).sum();
        let threads = if size < PARALLEL_FROM { 1 } else { Reader::most_threads() };
        let reader = Reader { policy: self.policy, threads, bytes_read, observer: None };
        let [log] = logs.as_slice() else { return attempt.finish(reader.read_all(&logs)) };
        if task.step != Step::Record || (task.checkpoint.is_some() && !entry.is_finished) {
            for earlier in reading.catch_up(log, reader)? {
                attempt.record(earlier, Millis::ZERO, false)?;
            }
            if !reading.app.has_end_event && attempt.look(&mut reading, log, task.step)? {
                return Ok(attempt.done);
            }
        }
        attempt.finish(reading.finish(log, reader))
    }
}

impl Attempt<'_> {
    fn recheck(mut self, reading: Reading) -> anyhow::Result<Done> {
        self.notes.unchanged_at = Timestamp::now();
        let silence = self.silence(&reading);
        self.record(reading, silence, true)?;
        (self.done.status.notes, self.done.checkpoint) = (Some(self.notes.into()), None);
        Ok(self.done)
    }

    /// Notes what a log without an end shows, and when the next look may be. Returns whether its
    /// application is running.
    fn look(&mut self, reading: &mut Reading, log: &Log, step: Step) -> anyhow::Result<bool> {
        self.restore_identity(reading);
        let (app, now, source) = (&reading.app, Timestamp::now(), &self.worker.feed.source);
        let is_running = step != Step::Record && !self.is_dead(reading);
        let notes = &mut self.notes;
        notes.arrives_in_parts = silence::arrives_in_parts(app);
        silence::note_change(notes, self.entry, log);
        notes.is_streaming = !app.streams.is_empty();
        // Until it has run a stage, a young application may yet turn out to be anything.
        let looks_like_batch = !notes.is_streaming && app.stage_count > Count::ZERO;
        let is_second_look = notes.not_before.since(notes.last_read) >= SECOND_LOOK;
        notes.is_batch = !notes.is_streaming
            && (self.entry.modified.since(app.started()) >= SECOND_LOOK || is_second_look);
        // A log that is larger than the budget of a pass uses up that of the next minutes.
        let pause = Millis::minutes((log.files.size() / self.worker.running_budget) as u64);
        notes.not_before = now + if looks_like_batch { SECOND_LOOK } else { pause };
        (notes.last_read, notes.unchanged_at) = (now, now);
        // Kept for a log that has gone quiet too, since it may grow again.
        let is_worth_keeping = !source.is_server() || (notes.is_streaming && is_running);
        self.done.checkpoint = Some(is_worth_keeping.then(|| Checkpoint::of(reading)).transpose()?);
        if is_running {
            self.remember(reading);
            if self.notes.is_streaming {
                self.record(reading.clone(), self.silence(reading), true)?;
            }
            (self.done.status.state, self.done.status.is_backlog) = (LogState::Watched, false);
        }
        Ok(is_running)
    }

    fn finish(mut self, readings: Readings) -> anyhow::Result<Done> {
        let count = readings.len();
        let mut first_error = None;
        for (index, reading) in readings.into_iter().enumerate() {
            match reading {
                Ok(reading) if index + 1 == count => self.record_last(reading)?,
                Ok(reading) => self.record(reading, Millis::ZERO, false)?,
                // Other files lie beside logs, and only a name tells that one was meant to be a log.
                Err(AnalysisError::NotALog(_)) if !self.entry.is_named_like_a_log() && count == 1 => {}
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        self.done.status.state = LogState::Recorded;
        match first_error {
            Some(error) if self.done.records.is_empty() || matches!(error, AnalysisError::Source(_)) => {
                Err(error.into())
            }
            // One bad log in an archive does not keep the others from being recorded.
            error => {
                Ok(Done { error: error.map(|error| SourceError::BadLog(error.to_string())), ..self.done })
            }
        }
    }

    fn record_last(&mut self, mut reading: Reading) -> anyhow::Result<()> {
        self.restore_identity(&mut reading);
        let (app, planner) = (&reading.app, &self.worker.planner);
        if app.has_end_event {
            return self.record(reading, Millis::ZERO, false);
        }
        if self.worker.feed.source.is_server() && self.entry.is_finished {
            let reason = "the server lists it as finished, but its download stops short of the end";
            return Err(SourceError::unavailable(reason).into());
        }
        let (is_dead, last_event) = (!self.entry.is_finished && self.is_dead(&reading), app.last_event());
        self.notes.arrives_in_parts = silence::arrives_in_parts(app);
        let has_just_stalled = !self.entry.is_finished
            && !app.is_databricks
            && !app.streams.is_empty()
            && planner.now.since(last_event) < RECENT_STALL;
        let silence = match (is_dead, self.was_watched || has_just_stalled) {
            (true, true) => planner.now.since(last_event),
            (false, true) => self.silence(&reading),
            (_, false) => Millis::ZERO,
        };
        let status = &mut self.done.status;
        status.is_backlog =
            !has_just_stalled && (status.is_backlog || (is_dead && last_event < planner.first_listed));
        self.remember(&reading);
        if is_dead && !self.was_watched && planner.since.is_some_and(|since| last_event < since) {
            return Ok(());
        }
        self.record(reading, silence, false)
    }

    fn is_dead(&self, reading: &Reading) -> bool {
        silence::is_dead(
            &self.worker.feed.source,
            &reading.app,
            self.entry,
            &self.notes,
            self.worker.planner.quiet_after,
        )
    }

    fn silence(&self, reading: &Reading) -> Millis {
        silence::unexplained(&self.worker.feed.source, &reading.app, self.entry, &self.notes)
    }

    fn restore_identity(&self, reading: &mut Reading) {
        if let Some(identity) = self.notes.identity.as_ref().filter(|_| self.entry.has_parts()) {
            reading.assume_identity(identity, self.notes.job.as_ref());
        }
    }

    /// Keeps what a later look needs, since a log without an end may grow.
    fn remember(&mut self, reading: &Reading) {
        self.notes.job = Some(self.worker.policy.job_of(&reading.app));
        self.notes.identity = Some(reading.identity());
        self.notes.last_event = reading.app.last_event();
        self.done.status.notes = Some(self.notes.clone().into());
    }

    fn record(&mut self, reading: Reading, silence: Millis, is_running: bool) -> anyhow::Result<()> {
        let mut profile = reading.into_profile(self.worker.policy, silence);
        profile.report.run.history_url =
            self.worker.feed.link(&profile.report.app_id, profile.report.run.attempt_id.as_deref());
        let mut record = Record::new(profile, is_running)?;
        record.was_watched |= self.was_watched;
        self.done.records.push(record);
        Ok(())
    }
}

fn failed(task: &Task, error: anyhow::Error) -> Done {
    let error = match (error.downcast_ref::<AnalysisError>(), error.downcast_ref::<SourceError>()) {
        (Some(AnalysisError::Source(error)), _) | (_, Some(error)) => error.clone(),
        _ => SourceError::BadLog(format!("{error:#}")),
    };
    let status = LogStatus { version: task.entry.version.clone(), ..task.status.clone() };
    match error {
        SourceError::Down(_) => {
            return Done { status: task.status.clone(), error: Some(error), ..Done::default() };
        }
        SourceError::Archived => {
            return Done { status: LogStatus { state: LogState::Archived, ..status }, ..Done::default() };
        }
        _ => {}
    }
    let mut notes = task.status.notes.clone().unwrap_or_default();
    if task.status.version != task.entry.version && task.step == Step::Record {
        (notes.faults, notes.transient_failures) = (0, 0);
    }
    let pause =
        PAUSES[(notes.faults.saturating_add(notes.transient_failures) as usize).min(PAUSES.len() - 1)];
    match error {
        SourceError::BadLog(_) => notes.faults += 1,
        _ => notes.transient_failures += 1,
    }
    (notes.error, notes.not_before) = (Some(error.to_string()), Timestamp::now() + pause);
    Done {
        status: LogStatus { state: LogState::Failed, notes: Some(notes), ..status },
        error: Some(error),
        ..Done::default()
    }
}
