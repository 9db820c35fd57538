//! What each event changes.

mod jobs;
mod queries;
mod stages;
mod streams;

use std::collections::BTreeMap;

pub use jobs::RunningJob;

use super::Application;
use crate::eventlog::Event;
use crate::eventlog::event::CustomEvent;
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Count, Timestamp};

const CUSTOM_CLASSES_KEPT: usize = 100;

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

    fn count_custom(&mut self, event: CustomEvent) {
        let class = scrub(&event.class, NAME_LIMIT);
        if self.custom_events.len() < CUSTOM_CLASSES_KEPT || self.custom_events.contains_key(&class) {
            let events = self.custom_events.entry(class).or_default();
            events.count += Count::ONE;
            events.latest = scrub_keys(event.numbers);
        }
    }
}
