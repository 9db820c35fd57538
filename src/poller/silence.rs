//! What it means that a log has not grown: a stalled query, a dead driver, or only slow delivery.

use crate::model::Application;
use crate::source::{Entry, Log, Source};
use crate::spark::settings;
use crate::store::LogNotes;
use crate::units::{Millis, Timestamp};

/// How long a live log can look unchanged: a server scans now and then, and buckets get copies.
const USUAL_ON_SERVER: Millis = Millis::minutes(5);
const USUAL_IN_BUCKET: Millis = Millis::minutes(10);
/// A longer pause was a stall that passed, and must not hide the next.
const LONGEST_PAUSE: Millis = Millis::hours(1);
/// A file can be copied long after it was written. Up to this age, a wrong clock is as likely.
const OLDEST_EVENT_IN_LIVE_FILE: Millis = Millis::days(30);
/// No clock that is set gives a time before Spark existed.
const EARLIEST_TRUE_TIME: Timestamp = Timestamp(1_262_304_000_000);

/// Notes a look at a log that has changed. Only time in which it was seen to stand still counts as a
/// pause, and not time in which nobody looked.
pub fn note_change(notes: &mut LogNotes, entry: &Entry, log: &Log) {
    let has_changed = notes.last_read > Timestamp(0) && entry.modified > notes.modified;
    let watched = has_changed.then(|| notes.unchanged_at.since(notes.modified));
    // Where only whole parts are delivered, their times show the pauses.
    let parts = &log.files.parts[log.files.parts.len().saturating_sub(4)..];
    let between_parts = parts.windows(2).map(|pair| pair[1].file.modified.since(pair[0].file.modified)).max();
    let delivered = between_parts.filter(|&pause| pause > Millis::ZERO && notes.arrives_in_parts);
    notes.longest_pause =
        notes.longest_pause.max(watched.map(|pause| pause.min(LONGEST_PAUSE))).max(delivered);
    notes.modified = entry.modified;
}

/// Whether Spark writes to an object store, where a file shows only once it is closed.
pub fn arrives_in_parts(app: &Application) -> bool {
    app.conf()
        .given(&settings::EVENT_LOG_DIR)
        .is_some_and(|place| ["s3", "gs:", "oss:"].iter().any(|scheme| place.starts_with(scheme)))
}

/// How long the log has stood still beyond what its delivery explains.
pub fn unexplained(source: &Source, app: &Application, entry: &Entry, notes: &LogNotes) -> Millis {
    let usual = match source {
        // Only a local disk shows what Spark writes at once.
        _ if source.is_local() && !app.is_databricks && !notes.arrives_in_parts => {
            return Timestamp::now().since(entry.modified);
        }
        _ if notes.arrives_in_parts && notes.longest_pause.is_none() => return Millis::ZERO,
        Source::HistoryServer(_) => USUAL_ON_SERVER,
        Source::Folder(_) => USUAL_IN_BUCKET,
    };
    Timestamp::now().since(entry.modified) - usual.max(notes.longest_pause.unwrap_or_default().times(2.0))
}

/// Whether the log only looks fresh. A restarted History Server gives every unfinished log a new time.
pub fn is_dead(
    source: &Source,
    app: &Application,
    entry: &Entry,
    notes: &LogNotes,
    quiet_after: Millis,
) -> bool {
    let has_grown = notes.last_event > Timestamp(0) && app.last_event() > notes.last_event;
    let oldest = if source.is_server() { quiet_after } else { OLDEST_EVENT_IN_LIVE_FILE };
    let is_old = entry.modified.since(app.last_event()) > oldest && app.last_event() > EARLIEST_TRUE_TIME;
    is_old && !has_grown
}
