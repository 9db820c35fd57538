//! Rules about Structured Streaming queries. They judge a query's recent batches, so a finding
//! clears when the query recovers.

pub mod stream_failed;
pub mod stream_lag;
pub mod stream_late_data;
pub mod stream_stalled;
pub mod stream_state_growth;

use super::{Check, Finding, Rule};
use crate::application::{Application, Batch, Stream};
use crate::text::Fingerprint;
use crate::units::median;

fn each_stream(run: &Check, check: impl Fn(&Stream) -> Option<Finding>) -> Vec<Finding> {
    run.app.streams.iter().filter_map(check).collect()
}

fn about(rule: &Rule, stream: &Stream, what: impl std::fmt::Display) -> Finding {
    Finding::new(rule, format!("Streaming query '{}' {what}", stream.label()))
        .at_place(Fingerprint::of(stream.label()))
}

/// The median of a measure in the first, middle and last third of `batches`.
fn by_thirds(batches: &[Batch], measure: impl Fn(&Batch) -> u64) -> [f64; 3] {
    let bound = |third: usize| batches.len() * third / 3;
    std::array::from_fn(|third| {
        median(batches[bound(third)..bound(third + 1)].iter().map(&measure)).unwrap_or_default() as f64
    })
}

fn lacks_progress(app: &Application) -> Option<&'static str> {
    let has_none = app.streams.is_empty() && app.stages.iter().any(|stage| stage.is_micro_batch);
    has_none
        .then_some("the log has micro-batches but no progress events; see spark.eventLog.excludedPatterns")
}
