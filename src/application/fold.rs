//! What each event changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::failure::is_cancellation;
use super::query::RunningQuery;
use super::stage::is_user_site;
use super::{Application, Failure, JobFailure, Query, Stage, StageKey, Stream, StreamState};
use crate::eventlog::Event;
use crate::eventlog::event::{
    CustomEvent, JobEnd, JobStart, Properties, QueryId, SqlEnd, SqlStart, StageId, StageInfo, TaskEnd,
};
use crate::text::{Fingerprint, NAME_LIMIT, scrub};
use crate::units::{Count, Timestamp};

/// A full listener queue drops events, so some jobs and queries never end.
const RUNNING_JOBS_KEPT: usize = 2000;
const FAILURES_KEPT: usize = 20;
const STREAMS_KEPT: usize = 200;
const CUSTOM_CLASSES_KEPT: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunningJob {
    started: Option<Timestamp>,
    stages: Vec<StageId>,
    query: Option<QueryId>,
    site: Option<String>,
    is_micro_batch: bool,
    /// The failures that had happened before this job began.
    failures_before: Count,
}

pub fn widen(span: &mut Option<(Timestamp, Timestamp)>, time: Option<Timestamp>) {
    if let Some(time) = time {
        let (first, last) = span.unwrap_or((time, time));
        *span = Some((first.min(time), last.max(time)));
    }
}

pub fn scrub_keys(numbers: BTreeMap<String, f64>) -> BTreeMap<String, f64> {
    numbers.into_iter().map(|(key, number)| (scrub(&key, 100), number)).collect()
}

impl Application {
    pub fn apply(&mut self, event: Event) {
        self.is_spark |= !matches!(event, Event::Custom(_));
        self.is_databricks |= matches!(event, Event::DatabricksStart(_));
        match event {
            Event::TaskEnd(task) => self.end_task(&task),
            Event::LogStart(start) | Event::DatabricksStart(start) => {
                self.spark_version = scrub(&start.spark_version.unwrap_or_default(), 60);
                self.missing_rollovers += start.rollover - self.next_rollover;
                self.next_rollover = start.rollover + Count::ONE;
            }
            Event::ApplicationStart(start) => {
                self.has_start_event = true;
                self.start_event_time = start.time;
                self.saw(start.time);
                [self.id, self.attempt, self.name, self.user] =
                    [start.id, start.attempt, start.name, start.user].map(|text| scrub(&text, NAME_LIMIT));
                self.cluster.count_until(start.time);
            }
            Event::ApplicationEnd(end) => {
                (self.has_end_event, self.exit_code) = (true, end.exit_code);
                self.begin_work(end.time);
            }
            Event::Environment(environment) => {
                environment.spark.0.iter().for_each(|(key, value)| self.settings.set(key, value));
                self.settings.add_leaks(environment.hadoop.0.into_iter().chain(environment.system.0));
                self.is_databricks |=
                    environment.spark.get("spark.databricks.clusterUsageTags.clusterId").is_some();
            }
            Event::ExecutorAdded(added) => self.cluster.add(added),
            Event::ExecutorRemoved(removed) => {
                self.saw(removed.time);
                self.cluster.remove(&removed);
            }
            Event::ExecutorPeaks(sample) if sample.executor == "driver" => {}
            Event::ExecutorPeaks(sample) => self.cluster.sample_heap(sample.peaks.heap),
            Event::ResourceProfile(profile) => {
                let cpus = profile.task_requests.get("cpus").map(|cpus| (profile.id, cpus.amount));
                self.task_cpus_by_profile.extend(cpus);
            }
            Event::JobStart(job) => self.start_job(job),
            Event::JobEnd(job) => self.end_job(&job),
            Event::StageSubmitted(stage) => {
                self.begin_work(stage.info.submitted);
                self.describe_stage(&stage.info).is_running = true;
            }
            Event::StageCompleted(stage) => self.complete_stage(stage.info),
            Event::SqlStart(start) => self.start_query(start),
            Event::SqlReplanned(update) => {
                if let Some(query) = self.running_query(update.execution_id) {
                    query.plan = update.spark_plan_info;
                }
            }
            Event::SqlDriverMetrics(update) => {
                if let Some(query) = self.running_query(update.execution_id) {
                    query.values.extend(update.accum_updates);
                }
            }
            Event::SqlEnd(end) => self.end_query(&end),
            Event::StreamStarted(notice) | Event::StreamIdle(notice) => {
                let time = self.stream_time(notice.timestamp.as_deref());
                self.stream(&notice.id, &notice.run_id, notice.name.as_deref()).seen_at(time);
            }
            Event::StreamProgress(progress) => {
                let began = self.stream_time(progress.timestamp.as_deref());
                let stream = self.stream(&progress.id, &progress.run_id, progress.name.as_deref());
                stream.add_progress(&progress, began);
                let ended = stream.last_seen;
                self.saw(Some(ended));
            }
            Event::StreamTerminated(notice) => {
                self.stream(&notice.id, &notice.run_id, None).terminate(&notice)
            }
            Event::Custom(event) => self.count_custom(event),
        }
    }

    fn saw(&mut self, time: Option<Timestamp>) {
        widen(&mut self.span, time);
    }

    fn begin_work(&mut self, time: Option<Timestamp>) {
        self.saw(time);
        if self.running_jobs.is_empty() && !self.stages.last().is_some_and(|stage| stage.is_running) {
            self.cluster.idle_until(time);
        }
    }

    fn end_work(&mut self, time: Option<Timestamp>) {
        self.saw(time);
        self.cluster.work_at(time);
    }

    fn start_job(&mut self, job: JobStart) {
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

    fn end_job(&mut self, end: &JobEnd) {
        self.end_work(end.time);
        let job = self.running_jobs.remove(&end.job).unwrap_or_default();
        let Some(message) = end.result.failure() else {
            if job.failures_before == self.failure_count() {
                self.failures.iter_mut().for_each(|failure| failure.went_on = true);
            }
            return;
        };
        if is_cancellation(message) {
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

    fn add_failure(&mut self, mut failure: JobFailure) {
        failure.count = Count::ONE;
        if let Some(index) = self.failures.iter().position(|known| known.failure.is_like(&failure.failure)) {
            let earlier = self.failures.remove(index);
            failure.count += earlier.count;
            failure.wall += earlier.wall;
        }
        self.failures.drain(..self.failures.len().saturating_sub(FAILURES_KEPT - 1));
        self.failures.push(failure);
    }

    fn stage_index(&mut self, key: StageKey) -> usize {
        if let Some(index) = self.stages.iter().rposition(|stage| stage.key == key) {
            return index;
        }
        self.keep_within_bounds();
        let mut stage = Stage::new(key);
        if let Some(job) = self.running_jobs.values().find(|job| job.stages.contains(&key.id)) {
            (stage.query, stage.is_micro_batch) = (job.query, job.is_micro_batch);
            let description =
                self.query_of(&stage).map(|query| &query.description).filter(|text| is_user_site(text));
            stage.site = job.site.as_ref().or(description).cloned();
        }
        self.stage_count += Count::ONE;
        self.stages.push(stage);
        self.stages.len() - 1
    }

    fn describe_stage(&mut self, info: &StageInfo) -> &mut Stage {
        let index = self.stage_index(StageKey { id: info.id, attempt: info.attempt });
        let from_settings = || self.settings.get("spark.task.cpus")?.parse().ok();
        let cpus = self.task_cpus_by_profile.get(&info.resource_profile).copied().or_else(from_settings);
        let stage = &mut self.stages[index];
        if stage.name.is_empty() {
            stage.name = scrub(&info.name, NAME_LIMIT);
            stage.place = Fingerprint::of_shape(&stage.name);
            if is_user_site(&stage.name) {
                stage.site = Some(stage.name.clone());
            }
            stage.parents.clone_from(&info.parents);
        }
        stage.cpus_per_task = cpus.filter(|cpus: &f64| (0.01..10_000.0).contains(cpus)).unwrap_or(1.0);
        stage.declared_partitions = stage.declared_partitions.max(info.partitions);
        stage.cores_alive = stage.cores_alive.max(self.cluster.cores);
        stage.cover(info.submitted);
        stage
    }

    fn complete_stage(&mut self, info: StageInfo) {
        self.saw(info.submitted);
        self.end_work(info.completed);
        let stage = self.describe_stage(&info);
        stage.cover(info.completed);
        stage.has_failed = info.failure.is_some_and(|reason| !is_cancellation(&reason));
        stage.finish();
        let key = stage.key;
        if let Some(query) = stage.query.and_then(|query| self.running_query(query)) {
            query.stages.push((key, info.sql_totals.iter().map(|(id, _)| *id).collect()));
            query.values.extend(info.sql_totals);
        }
    }

    fn end_task(&mut self, task: &TaskEnd) {
        self.begin_work(task.info.launched);
        self.end_work(task.info.finished);
        self.totals.add(task);
        let index = self.stage_index(StageKey { id: task.stage, attempt: task.stage_attempt });
        let stage = &mut self.stages[index];
        let was_lost = self.cluster.add_task(task, stage.key, stage.cpus_per_task);
        stage.failures_by_executor_loss += Count(was_lost.into());
        stage.cores_alive = stage.cores_alive.max(self.cluster.cores);
        stage.add_task(task, self.cluster.executor_of(task));
    }

    fn start_query(&mut self, start: SqlStart) {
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

    fn add_query_settings(&mut self, query: QueryId, properties: &Properties) {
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
            } else if crate::text::mask::is_leak(key, value) {
                self.settings.add_leaks([key.clone()]);
            }
        }
        self.settings.add_leaks(std::mem::take(&mut query.settings.leaks));
    }

    fn running_query(&mut self, id: QueryId) -> Option<&mut RunningQuery> {
        self.queries.get_mut(&id)?.running.as_mut()
    }

    fn end_query(&mut self, end: &SqlEnd) {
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

    fn stream_time(&mut self, iso: Option<&str>) -> Timestamp {
        let time = iso.and_then(Timestamp::parse_iso);
        self.saw(time);
        time.unwrap_or(self.last_event())
    }

    fn stream(&mut self, id: &str, run_id: &str, name: Option<&str>) -> &mut Stream {
        let id = scrub(id, NAME_LIMIT);
        let index = self.streams.iter().position(|stream| stream.id == id).unwrap_or_else(|| {
            if self.streams.len() == STREAMS_KEPT {
                let stopped = self.streams.iter().position(|stream| stream.state == StreamState::Stopped);
                self.streams.remove(stopped.unwrap_or(0));
            }
            let mut stream = Stream::default();
            stream.id = id;
            self.streams.push(stream);
            self.streams.len() - 1
        });
        self.streams[index].identify(run_id, name);
        &mut self.streams[index]
    }

    fn count_custom(&mut self, event: CustomEvent) {
        let class = scrub(&event.class, NAME_LIMIT);
        if self.custom_events.len() < CUSTOM_CLASSES_KEPT || self.custom_events.contains_key(&class) {
            let events = self.custom_events.entry(class).or_default();
            events.count += Count::ONE;
            events.latest = scrub_keys(event.numbers);
        }
    }
}
