//! The events that are worth a line to someone who watches an application run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::failure::is_cancellation;
use super::{Application, Failure};
use crate::eventlog::Event;
use crate::eventlog::event::JobId;
use crate::eventlog::event::{CALL_SITE, JOB_DESCRIPTION};
use crate::spark::code::is_user_site;
use crate::text::{Masked, RawText, mask};
use crate::units::{Count, Millis, Timestamp};

#[derive(Debug)]
pub struct ProgressEvent {
    pub time: Timestamp,
    pub kind: ProgressKind,
}

#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum ProgressKind {
    ApplicationStarted {
        app_id: Masked,
        app_name: Masked,
    },
    ApplicationEnded,
    JobStarted {
        job_id: JobId,
        description: Option<Masked>,
    },
    JobEnded {
        job_id: JobId,
        result: &'static str,
        error: Option<String>,
    },
    QueryStarted {
        query: Masked,
    },
    QueryProgress {
        query: Masked,
        batch_id: Count,
        rows: Count,
        duration_ms: Millis,
        observed: BTreeMap<Masked, f64>,
    },
    QueryTerminated {
        query: Masked,
        error: Option<String>,
    },
    Custom {
        class: Masked,
        fields: BTreeMap<Masked, f64>,
    },
}

impl Application {
    /// What `event` tells, given all that came before it.
    pub fn narrate(&self, event: &Event) -> Option<ProgressEvent> {
        let clean = |text: &RawText| mask::name(text.expose());
        let query = |id: &RawText, name: &Option<RawText>| {
            let known = self.streams.iter().find(|stream| *stream.id == *id.expose());
            name.as_ref()
                .map(clean)
                .or(known.map(|stream| stream.label().clone()))
                .unwrap_or_else(|| clean(id))
        };
        let error = |text: &RawText| Failure::parse(text.expose()).headline();
        let (time, kind) = match event {
            Event::ApplicationStart(start) => (
                start.time,
                ProgressKind::ApplicationStarted { app_id: clean(&start.id), app_name: clean(&start.name) },
            ),
            Event::ApplicationEnd(end) => (end.time, ProgressKind::ApplicationEnded),
            Event::JobStart(job) => {
                let keys = [JOB_DESCRIPTION, CALL_SITE].into_iter();
                let description =
                    keys.filter_map(|key| job.properties.kept.get(key)).find(|text| is_user_site(text));
                (
                    job.time,
                    ProgressKind::JobStarted {
                        job_id: job.job,
                        description: description.map(mask::description),
                    },
                )
            }
            Event::JobEnd(job) => {
                let (result, error) = match job.result.failure() {
                    None => ("succeeded", None),
                    Some(message) if is_cancellation(message.expose()) => ("cancelled", None),
                    Some(message) => ("failed", Some(error(message))),
                };
                (job.time, ProgressKind::JobEnded { job_id: job.job, result, error })
            }
            Event::StreamStarted(start) => {
                (start.timestamp, ProgressKind::QueryStarted { query: query(&start.id, &start.name) })
            }
            Event::StreamProgress(progress) => {
                let duration = progress.duration();
                let kind = ProgressKind::QueryProgress {
                    query: query(&progress.id, &progress.name),
                    batch_id: progress.batch_id,
                    rows: progress.rows(),
                    duration_ms: duration,
                    observed: progress.observed_numbers(),
                };
                (progress.timestamp.map(|began| began + duration), kind)
            }
            Event::StreamTerminated(end) => (
                None,
                ProgressKind::QueryTerminated {
                    query: query(&end.id, &None),
                    error: end.exception.as_ref().map(error),
                },
            ),
            Event::Custom(custom) => {
                (None, ProgressKind::Custom { class: custom.class.clone(), fields: custom.numbers.clone() })
            }
            _ => return None,
        };
        Some(ProgressEvent { time: time.unwrap_or(self.last_event()), kind })
    }
}
