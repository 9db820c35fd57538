//! One Structured Streaming query, followed across its restarts.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::eventlog::event::{StreamNotice, StreamProgress};
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Bytes, Count, Millis, Timestamp};

const RECENT_KEPT: usize = 60;
const HISTORY_KEPT: usize = 200;
const PHASES_KEPT: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StreamState {
    #[default]
    Running,
    Stopped,
    Failed,
}

impl StreamState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub id: Count,
    pub began: Timestamp,
    pub duration: Millis,
    /// Since the batch before it began: the time over which its rows arrived.
    pub interval: Millis,
    pub rows: Count,
    pub state_rows: Count,
    pub state_bytes: Bytes,
    pub dropped_rows: Count,
    pub watermark: Option<Timestamp>,
    /// Offsets not yet read, for sources that tell.
    pub lag: Option<Count>,
}

impl Batch {
    pub fn input_rate(&self) -> f64 {
        self.rows.as_f64() / self.interval.max(Millis(1)).as_seconds()
    }

    pub fn processing_rate(&self) -> f64 {
        self.rows.as_f64() / self.duration.max(Millis(1)).as_seconds()
    }

    pub fn watermark_delay(&self) -> Option<Millis> {
        self.watermark.map(|watermark| self.began.since(watermark))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Stream {
    /// Survives restarts from the same checkpoint.
    pub id: String,
    pub run_id: String,
    pub name: Option<String>,
    pub sources: Vec<String>,
    pub state_operators: Vec<String>,
    pub state: StreamState,
    pub restarts: Count,
    /// Why the query last failed. It is forgotten once a restart has finished a batch.
    pub failure: Option<Failure>,
    /// The latest sign of life: a start, the end of a batch, or a report of being idle.
    pub last_seen: Timestamp,
    /// The longest of the recent times between two signs of life, which bounds the trigger interval.
    pub usual_silence: Millis,

    pub batches: Count,
    pub rows: Count,
    pub dropped_rows: Count,
    pub batch_time: Millis,
    /// Where the batches' time went, by Spark's names for their phases.
    pub phases: BTreeMap<String, Millis>,
    pub last_eviction: Option<Timestamp>,
    pub has_watermark: bool,
    /// When data first arrived without moving the watermark, and in how many batches since.
    pub watermark_stuck: Option<(Timestamp, Count)>,
    pub observed: BTreeMap<String, f64>,

    /// The latest batches of the current run.
    pub recent: VecDeque<Batch>,
    /// Batches at even steps over the query's whole life.
    pub history: Vec<Batch>,
    history_halvings: u32,
}

impl Stream {
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    pub(super) fn identify(&mut self, run_id: &str, name: Option<&str>) {
        let run_id = scrub(run_id, NAME_LIMIT);
        if self.run_id != run_id {
            self.restarts += Count((!self.run_id.is_empty()).into());
            self.run_id = run_id;
            self.state = StreamState::Running;
            self.recent.clear();
            self.watermark_stuck = None;
        }
        if self.name.is_none() {
            self.name = name.map(|name| scrub(name, NAME_LIMIT));
        }
    }

    pub(super) fn seen_at(&mut self, time: Timestamp) {
        if !self.recent.is_empty() {
            self.usual_silence = time.since(self.last_seen).max(self.usual_silence.times(0.9));
        }
        self.last_seen = self.last_seen.max(time);
    }

    pub(super) fn terminate(&mut self, notice: &StreamNotice) {
        self.failure = notice.exception.as_deref().map(Failure::parse);
        self.state = if self.failure.is_some() { StreamState::Failed } else { StreamState::Stopped };
    }

    pub(super) fn add_progress(&mut self, progress: &StreamProgress, began: Timestamp) {
        let batch = self.batch_of(progress, began);
        self.seen_at(began + batch.duration);
        // Before Spark 3.5 an idle query reports progress too, without having run a batch.
        if batch.rows == Count::ZERO
            && !progress.duration_ms.is_empty()
            && !progress.duration_ms.contains_key("addBatch")
        {
            return;
        }
        self.failure = None;
        self.sources =
            progress.sources.iter().take(8).map(|source| scrub(&source.description, 100)).collect();
        let operators = progress.state_operators.iter();
        self.state_operators =
            operators.clone().take(8).map(|operator| scrub(&operator.operator_name, 60)).collect();
        if operators.clone().any(|operator| operator.num_rows_removed > Count::ZERO) {
            self.last_eviction = Some(began);
        }
        self.has_watermark = progress.event_time.contains_key("watermark");
        self.watermark_stuck = match self.recent.back() {
            Some(before) if self.has_watermark && before.watermark == batch.watermark => {
                match self.watermark_stuck {
                    stuck if batch.rows == Count::ZERO => stuck,
                    Some((since, batches)) => Some((since, batches + Count::ONE)),
                    None => Some((began, Count::ONE)),
                }
            }
            _ => None,
        };
        for (phase, &time) in progress.duration_ms.iter().filter(|(phase, _)| *phase != "triggerExecution") {
            if self.phases.len() < PHASES_KEPT {
                *self.phases.entry(scrub(phase, 40)).or_default() += time;
            }
        }
        self.observed = super::fold::scrub_keys(progress.observed_numbers());
        self.remember(batch);
    }

    fn batch_of(&self, progress: &StreamProgress, began: Timestamp) -> Batch {
        let duration = progress.duration();
        let operators = || progress.state_operators.iter();
        let watermark = progress.event_time.get("watermark").and_then(|time| Timestamp::parse_iso(time));
        Batch {
            id: progress.batch_id,
            began,
            duration,
            interval: self.recent.back().map_or(duration, |before| began.since(before.began)),
            rows: progress.rows(),
            state_rows: operators().map(|operator| operator.num_rows_total).sum(),
            state_bytes: operators().map(|operator| operator.memory_used_bytes).sum(),
            dropped_rows: operators().map(|operator| operator.num_rows_dropped_by_watermark).sum(),
            // The epoch stands for a watermark that is not yet set.
            watermark: watermark.filter(|&time| time > Timestamp(0)),
            lag: progress.sources.iter().filter_map(|source| source.lag()).reduce(|a, b| a + b),
        }
    }

    fn remember(&mut self, batch: Batch) {
        if self.batches.0.trailing_zeros() >= self.history_halvings {
            self.history.push(batch);
        }
        if self.history.len() > HISTORY_KEPT {
            self.history = self.history.iter().copied().step_by(2).collect();
            self.history_halvings += 1;
        }
        if self.recent.len() == RECENT_KEPT {
            self.recent.pop_front();
        }
        self.recent.push_back(batch);
        self.batches += Count::ONE;
        self.rows += batch.rows;
        self.dropped_rows += batch.dropped_rows;
        self.batch_time += batch.duration;
    }

    /// The recent batches that had input, without the run's first, which catches up.
    pub fn steady_batches(&self) -> Vec<Batch> {
        self.recent.iter().skip(1).filter(|batch| batch.rows > Count::ZERO).copied().collect()
    }
}
