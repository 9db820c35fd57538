//! The events that are worth a line to someone who watches an application run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::failure::is_cancellation;
use super::{Application, Failure};
use crate::eventlog::Event;
use crate::eventlog::event::JobId;
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Count, Millis, Timestamp};

#[derive(Debug)]
pub struct Happening {
    pub time: Timestamp,
    pub kind: HappeningKind,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum HappeningKind {
    ApplicationStarted {
        app_id: String,
        app_name: String,
    },
    ApplicationEnded,
    JobStarted {
        job_id: JobId,
        description: Option<String>,
    },
    JobEnded {
        job_id: JobId,
        result: &'static str,
        error: Option<String>,
    },
    QueryStarted {
        query: String,
    },
    QueryProgress {
        query: String,
        batch_id: Count,
        rows: Count,
        duration_ms: Millis,
        observed: BTreeMap<String, f64>,
    },
    QueryTerminated {
        query: String,
        error: Option<String>,
    },
    Custom {
        class: String,
        fields: BTreeMap<String, f64>,
    },
}

impl Application {
    /// What `event` tells, given all that came before it.
    pub fn narrate(&self, event: &Event) -> Option<Happening> {
        let clean = |text: &str| scrub(text, NAME_LIMIT);
        let query = |id: &str, name: &Option<String>| {
            let known = self.streams.iter().find(|stream| stream.id == id).map(|stream| stream.label());
            clean(name.as_deref().or(known).unwrap_or(id))
        };
        let iso = |time: &Option<String>| time.as_deref().and_then(Timestamp::parse_iso);
        let error = |text: &str| Failure::parse(text).headline();
        let (time, kind) = match event {
            Event::ApplicationStart(start) => (
                start.time,
                HappeningKind::ApplicationStarted { app_id: clean(&start.id), app_name: clean(&start.name) },
            ),
            Event::ApplicationEnd(end) => (end.time, HappeningKind::ApplicationEnded),
            Event::JobStart(job) => {
                let keys = ["spark.job.description", "callSite.short"].into_iter();
                let description = keys
                    .filter_map(|key| job.properties.kept.get(key))
                    .find(|text| super::stage::is_user_site(text));
                (job.time, HappeningKind::JobStarted { job_id: job.job, description: description.map(clean) })
            }
            Event::JobEnd(job) => {
                let (result, error) = match job.result.failure() {
                    None => ("succeeded", None),
                    Some(message) if is_cancellation(message) => ("cancelled", None),
                    Some(message) => ("failed", Some(error(message))),
                };
                (job.time, HappeningKind::JobEnded { job_id: job.job, result, error })
            }
            Event::StreamStarted(start) => {
                (iso(&start.timestamp), HappeningKind::QueryStarted { query: query(&start.id, &start.name) })
            }
            Event::StreamProgress(progress) => {
                let duration = progress.duration();
                let kind = HappeningKind::QueryProgress {
                    query: query(&progress.id, &progress.name),
                    batch_id: progress.batch_id,
                    rows: progress.rows(),
                    duration_ms: duration,
                    observed: super::fold::scrub_keys(progress.observed_numbers()),
                };
                (iso(&progress.timestamp).map(|began| began + duration), kind)
            }
            Event::StreamTerminated(end) => (
                None,
                HappeningKind::QueryTerminated {
                    query: query(&end.id, &None),
                    error: end.exception.as_deref().map(error),
                },
            ),
            Event::Custom(custom) => (
                None,
                HappeningKind::Custom {
                    class: clean(&custom.class),
                    fields: super::fold::scrub_keys(custom.numbers.clone()),
                },
            ),
            _ => return None,
        };
        Some(Happening { time: time.unwrap_or(self.last_event()), kind })
    }
}
