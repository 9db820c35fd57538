//! Finds the application that a user means in a History Server, which may not list it yet.

use std::time::{Duration, Instant};

use super::HistoryServer;
use crate::source::{Entry, Place, SourceError};
use crate::units::{Millis, Timestamp};

/// A server scans its directory every ten seconds.
const SCAN_TIME: Duration = Duration::from_secs(12);
/// A run that ended within this time is taken for the one that the user means.
const JUST_ENDED: Millis = Millis::minutes(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Id(&'a str),
    /// The application that started last, of those that `accept` takes by name.
    Latest {
        accept: &'a dyn Fn(&str) -> bool,
    },
}

impl HistoryServer {
    /// Waits up to `patience` for the run to be listed as finished, and then takes what there
    /// is, which may be nothing.
    pub fn look_up(&self, wanted: Wanted, patience: Duration) -> Result<Vec<Entry>, SourceError> {
        let began = Instant::now();
        let mut pause = Duration::from_millis(500);
        loop {
            let waited = began.elapsed();
            let is_last_try = waited >= patience;
            let found = match wanted {
                Wanted::Id(id) => match self.attempts(id) {
                    Err(SourceError::BadLog(_)) if waited < SCAN_TIME.min(patience) => None,
                    Err(SourceError::BadLog(reason)) => {
                        return Err(SourceError::BadLog(format!("it has no application {id} ({reason})")));
                    }
                    attempts => Some(attempts?).filter(|attempts| {
                        waited >= SCAN_TIME.min(patience)
                            || attempts.first().is_some_and(|latest| latest.is_finished || is_stale(latest))
                    }),
                },
                Wanted::Latest { accept } => {
                    latest(self.list(None)?, accept, is_last_try, waited >= SCAN_TIME)
                        .map(|entry| vec![entry])
                }
            };
            match found {
                Some(entries) => return Ok(entries),
                None if is_last_try => return Ok(Vec::new()),
                None => std::thread::sleep(pause.min(patience.saturating_sub(waited))),
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

fn is_stale(entry: &Entry) -> bool {
    Timestamp::now().since(entry.modified) > JUST_ENDED
}

fn latest(
    mut entries: Vec<Entry>,
    accept: &dyn Fn(&str) -> bool,
    is_last_try: bool,
    has_seen_a_scan: bool,
) -> Option<Entry> {
    let describe = |entry: &Entry| match &entry.place {
        Place::Server { name, started, .. } => accept(name).then_some(*started),
        Place::Files(_) => None,
    };
    entries.retain(|entry| describe(entry).is_some());
    entries.sort_by_cached_key(describe);
    let newest = entries.pop()?;
    match (newest.is_finished, is_stale(&newest)) {
        (true, false) => Some(newest),
        // An old run is the latest only if a scan brings nothing newer.
        (_, true) => (is_last_try || has_seen_a_scan).then_some(newest),
        // Still being written, so it is another application that runs beside the one that ended.
        (false, false) => {
            is_last_try.then(|| entries.into_iter().rfind(|entry| entry.is_finished).unwrap_or(newest))
        }
    }
}
