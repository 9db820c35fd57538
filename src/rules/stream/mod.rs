//! Rules about Structured Streaming queries. A finding clears when the query recovers.

pub mod stream_failed;
pub mod stream_lag;
pub mod stream_late_data;
pub mod stream_stalled;
pub mod stream_state_growth;

use super::{Fault, Identity, Observation, lacks_events};
use crate::model::{Application, Batch, Place, Stream};
use crate::text::Fingerprint;
use crate::units::median;

/// The stream's name in sentences, and an observation about it.
fn about<F: Into<Fault>>(app: &Application, stream: &Stream, fault: impl FnOnce(String) -> F) -> Observation {
    let label = app.label_of(stream);
    let fault = fault(format!("Streaming query '{label}'"));
    Observation::new(fault, Place::default()).identified_by(Identity::Named(Fingerprint::of(&label)))
}

/// The median of a measure in the first, middle and last third of `batches`.
fn by_thirds(batches: &[Batch], measure: impl Fn(&Batch) -> u64) -> [f64; 3] {
    let bound = |third: usize| batches.len() * third / 3;
    std::array::from_fn(|third| {
        median(batches[bound(third)..bound(third + 1)].iter().map(&measure)).unwrap_or_default() as f64
    })
}

fn lacks_progress(app: &Application) -> Option<String> {
    lacks_events(app.streams.is_empty() && app.has_micro_batches, "micro-batches but no progress events")
}
