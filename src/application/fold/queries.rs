//! SQL executions.

use crate::application::failure::is_cancellation;
use crate::application::query::RunningQuery;
use crate::application::{Application, Failure, JobFailure, Query, StreamState};
use crate::eventlog::event::{Properties, QueryId, SqlEnd, SqlStart};
use crate::text::{NAME_LIMIT, mask, scrub};

impl Application {
    pub(super) fn start_query(&mut self, start: SqlStart) {
        self.saw(start.time);
        self.keep_within_bounds();
        let query = Query {
            id: start.execution_id,
            description: scrub(&start.description, NAME_LIMIT),
            started: start.time,
            running: Some(RunningQuery { plan: start.spark_plan_info, ..RunningQuery::default() }),
            ..Query::default()
        };
        self.queries.insert(query.id, query);
        self.add_query_settings(start.execution_id, &start.modified_configs);
    }

    pub(super) fn add_query_settings(&mut self, query: QueryId, properties: &Properties) {
        const BOOKKEEPING: [&str; 4] = [
            "spark.sql.execution.id",
            "spark.sql.execution.root.",
            "spark.sql.execution.query.",
            "spark.sql.dataset.",
        ];
        let Some(query) = self.queries.get_mut(&query) else { return };
        for (key, value) in &properties.0 {
            let is_setting =
                key.starts_with("spark.sql.") && !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix));
            if is_setting && self.settings.get(key) != Some(value) && query.settings.get(key).is_none() {
                query.settings.set(key, value);
            } else if mask::is_leak(key, value) {
                self.settings.add_leaks([key.clone()]);
            }
        }
        self.settings.add_leaks(std::mem::take(&mut query.settings.leaks));
    }

    pub(super) fn running_query(&mut self, id: QueryId) -> Option<&mut RunningQuery> {
        self.queries.get_mut(&id)?.running.as_mut()
    }

    pub(super) fn end_query(&mut self, end: &SqlEnd) {
        self.saw(end.time);
        let Some(mut query) = self.queries.remove(&end.execution_id) else { return };
        query.resolve(&mut self.stages);
        let is_known = self.failures.iter().any(|failure| !failure.went_on);
        if !end.error_message.is_empty() && !is_cancellation(&end.error_message) && !is_known {
            self.add_failure(JobFailure {
                failure: Failure::parse(&end.error_message),
                query: Some(query.id),
                is_micro_batch: self.streams.iter().any(|stream| stream.state == StreamState::Running),
                wall: end.time.zip(query.started).map(|(end, start)| end.since(start)).unwrap_or_default(),
                ..JobFailure::default()
            });
        } else if end.error_message.is_empty() {
            // A later statement worked, so an error that failed no job was caught.
            self.failures
                .iter_mut()
                .filter(|failure| failure.job.is_none())
                .for_each(|failure| failure.went_on = true);
        }
        if query.running.take().is_some_and(|running| !running.stages.is_empty()) {
            self.plan_nodes_added += query.plan.nodes.len();
            self.queries.insert(query.id, query);
        }
    }
}
