//! Stages and their tasks.

use crate::application::failure::is_cancellation;
use crate::application::stage::is_user_site;
use crate::application::{Application, Stage, StageKey};
use crate::eventlog::event::{StageInfo, TaskEnd};
use crate::text::{Fingerprint, NAME_LIMIT, scrub};
use crate::units::Count;

impl Application {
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

    pub(super) fn describe_stage(&mut self, info: &StageInfo) -> &mut Stage {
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

    pub(super) fn complete_stage(&mut self, info: StageInfo) {
        self.saw(info.submitted);
        self.end_work(info.completed);
        let stage = self.describe_stage(&info);
        stage.cover(info.completed);
        stage.has_succeeded = info.failure.is_none();
        stage.has_failed = info.failure.is_some_and(|reason| !is_cancellation(&reason));
        stage.finish();
        let key = stage.key;
        if let Some(query) = stage.query.and_then(|query| self.running_query(query)) {
            query.stages.push((key, info.sql_totals.iter().map(|(id, _)| *id).collect()));
            query.values.extend(info.sql_totals);
        }
    }

    pub(super) fn end_task(&mut self, task: &TaskEnd) {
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
}
