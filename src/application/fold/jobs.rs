//! Jobs, and how they fail.

use serde::{Deserialize, Serialize};

use crate::application::failure::{is_cancellation, is_shutdown};
use crate::application::stage::is_user_site;
use crate::application::{Application, Failure, JobFailure};
use crate::eventlog::event::{JobEnd, JobStart, QueryId, StageId};
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Count, Timestamp};

/// A full listener queue drops events, so some jobs never end.
const RUNNING_JOBS_KEPT: usize = 2000;
const FAILURES_KEPT: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunningJob {
    started: Option<Timestamp>,
    pub(super) stages: Vec<StageId>,
    pub(super) query: Option<QueryId>,
    pub(super) site: Option<String>,
    pub(super) is_micro_batch: bool,
    /// The failures that had happened before this job began.
    failures_before: Count,
}

impl Application {
    pub(super) fn start_job(&mut self, job: JobStart) {
        self.begin_work(job.time);
        self.settings.add_leaks(job.properties.leaks.0);
        let properties = job.properties.kept;
        let query = properties.get("spark.sql.execution.id").and_then(|id| id.parse().ok()).map(QueryId);
        if let Some(query) = query {
            // Before Spark 3.3, settings changed at run time show only in a job's properties.
            self.add_query_settings(query, &properties);
        }
        if let Some(id) = properties.get("spark.databricks.job.id") {
            self.databricks_job.get_or_insert_with(|| scrub(id, NAME_LIMIT));
        }
        let sites =
            ["callSite.short", "spark.job.description"].into_iter().filter_map(|key| properties.get(key));
        let running = RunningJob {
            started: job.time,
            stages: job.stages,
            query,
            site: sites.into_iter().find(|site| is_user_site(site)).map(|site| scrub(site, NAME_LIMIT)),
            is_micro_batch: properties.get("sql.streaming.queryId").is_some(),
            failures_before: self.failure_count(),
        };
        self.running_jobs.insert(job.job, running);
        if self.running_jobs.len() > RUNNING_JOBS_KEPT {
            self.running_jobs.pop_first();
        }
    }

    pub(super) fn end_job(&mut self, end: &JobEnd) {
        self.end_work(end.time);
        let job = self.running_jobs.remove(&end.job).unwrap_or_default();
        let Some(message) = end.result.failure() else {
            self.last_job_success = self.last_job_success.max(end.time);
            if job.failures_before == self.failure_count() {
                self.failures.iter_mut().for_each(|failure| failure.went_on = true);
            }
            return;
        };
        if is_cancellation(message) {
            // A job that others have outlived may be one that adaptive execution abandoned.
            let was_awaited = job.started.is_some() && job.started >= self.last_job_success;
            self.was_cut_short |= is_shutdown(message) && was_awaited;
            return;
        }
        let stage = self.stages.iter().rfind(|stage| stage.has_failed && job.stages.contains(&stage.key.id));
        // The job's message may quote the task's exception without its class.
        let of_task = stage.and_then(|stage| stage.causes.last()).map(|(failure, _)| failure.clone());
        self.add_failure(JobFailure {
            failure: of_task.unwrap_or_else(|| Failure::parse(message)),
            job: Some(end.job),
            stage: stage.map(|stage| stage.key),
            query: job.query,
            is_micro_batch: job.is_micro_batch,
            wall: end.time.zip(job.started).map(|(end, start)| end.since(start)).unwrap_or_default(),
            ..JobFailure::default()
        });
    }

    fn failure_count(&self) -> Count {
        self.failures.iter().map(|failure| failure.count).sum()
    }

    pub(super) fn add_failure(&mut self, mut failure: JobFailure) {
        failure.count = Count::ONE;
        if let Some(index) = self.failures.iter().position(|known| known.failure.is_like(&failure.failure)) {
            let earlier = self.failures.remove(index);
            failure.count += earlier.count;
            failure.wall += earlier.wall;
        }
        self.failures.drain(..self.failures.len().saturating_sub(FAILURES_KEPT - 1));
        self.failures.push(failure);
    }
}
