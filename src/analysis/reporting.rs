//! Closes a reading, and makes its report.

use super::{JobName, Policy, Profile, Reading, Report, Run, StreamReport, Summary, TimeAccount};
use crate::model::{Application, Exhibit, Identity, Ledger, Part, Stream};
use crate::rules::Verdict;
use crate::spark::settings;
use crate::text::{Masked, mask};
use crate::units::{Count, Millis, rounded};

const QUERIES_LISTED: usize = 20;
const STAGE_GROUPS_LISTED: usize = 20;

impl Reading {
    /// For a log whose first parts have been deleted since it was last read.
    pub fn assume_identity(&mut self, identity: &Identity, job: Option<&JobName>) {
        if !self.app.has_start_event {
            self.app.identity = identity.clone();
            let job = job.map(|job| mask::name(&job.0));
            self.app.chosen_job_name = self.app.chosen_job_name.take().or(job);
        }
    }

    /// What tells its run from others, even if the log has no start event.
    pub fn identity(&self) -> Identity {
        let identity = &self.app.identity;
        let id = if identity.id.is_empty() { &self.log_name } else { &identity.id };
        let started = identity.started.filter(|_| !self.app.has_start_event).unwrap_or(self.app.started());
        Identity { id: id.clone(), started: Some(started), ..identity.clone() }
    }

    /// `silence` is how long a log that is being watched has not grown.
    pub fn into_report(mut self, policy: &Policy, silence: Millis) -> Report {
        self.close(policy, silence).0
    }

    pub fn into_profile(mut self, policy: &Policy, silence: Millis) -> Profile {
        let (report, exhibits) = self.close(policy, silence);
        Profile { report, outline: self.app.outline(&exhibits) }
    }

    fn close(&mut self, policy: &Policy, silence: Millis) -> (Report, Vec<Exhibit>) {
        let rest = self.app.finish();
        self.check(&rest, policy);
        let (app, identity) = (&self.app, self.identity());
        let as_of = app.last_event() + if app.has_end_event { Millis::ZERO } else { silence };
        let rules = self.rules_under(policy);
        let verdict = std::mem::take(&mut self.judge).verdict(app, &rules, as_of);
        let (job, interactive) = JobName::of(app, &policy.naming);
        let (damaged, incomplete_reasons) = self.shortcomings();
        let account = app.account();
        let queue =
            app.settings.get(&settings::YARN_QUEUE).or(app.settings.get(&settings::KUBERNETES_NAMESPACE));
        let run = Run {
            attempt_id: Some(identity.attempt.to_string()).filter(|attempt| !attempt.is_empty()),
            job,
            interactive,
            user: identity.user.to_string(),
            queue: queue.map(Masked::to_string),
            spark_version: app.spark_version.to_string(),
            started: identity.started.unwrap_or_default(),
            ended: app.last_event(),
            outcome: app.outcome(),
            complete: incomplete_reasons.is_empty(),
            damaged,
            incomplete_reasons,
            summary: summarize(app, &account, &verdict, policy),
            time: time_account(&account),
            queries: app
                .longest
                .queries
                .iter()
                .take(QUERIES_LISTED)
                .map(|(query, _)| query.clone())
                .collect(),
            stage_groups: app.longest.groups().into_iter().take(STAGE_GROUPS_LISTED).collect(),
            omitted: omitted(app, &verdict),
            unexamined_ratio: rounded(verdict.left_out.1 / app.duration()),
            minor_count: verdict.minor_count,
            minor_findings: verdict.minor,
            unchecked: verdict.unchecked,
            streams: app.streams.iter().map(|stream| stream_report(app, stream)).collect(),
            custom_events: app.custom_events.clone(),
            history_url: None,
        };
        let mut report = Report {
            app_id: identity.id.to_string(),
            app_name: identity.name.to_string(),
            run,
            ..Report::default()
        };
        report.set_findings(verdict.findings);
        (report, verdict.exhibits)
    }

    /// Whether the log is damaged, and every way in which it is less than whole.
    fn shortcomings(&self) -> (bool, Vec<String>) {
        let (app, gaps) = (&self.app, &self.app.gaps);
        let mut reasons = self.damage.clone();
        if gaps.later_files > Count::ZERO {
            reasons.push(format!("the Databricks log lacks {}", gaps.later_files.noun("file")));
        }
        reasons.extend(gaps.damaged_plan.map(|query| format!("the plan of query {query} is damaged")));
        let is_damaged = !reasons.is_empty();
        if gaps.first_files > Count::ZERO {
            let files = gaps.first_files.noun("file");
            reasons.push(format!("the Databricks log lacks its first {files}, so this is only the last part of the run and the cores held are unknown"));
        } else if !app.has_start_event {
            reasons.push("the log has no start event".to_owned());
        }
        if self.is_compacted {
            reasons.push(
                "the History Server compacted the log, so finished jobs are missing from it".to_owned(),
            );
        }
        // Where parts are missing or damaged, that explains the absent events.
        if reasons.is_empty() {
            reasons.extend(dropped_events(app));
        }
        if !app.is_logged_to_end() {
            reasons.push(
                "the log has no end event, so the application is running or its driver was killed".to_owned(),
            );
        }
        (is_damaged, reasons)
    }
}

fn dropped_events(app: &Application) -> Option<String> {
    // Without any task event, the log was told to leave them out.
    let tasks = Some(app.gaps.task_events)
        .filter(|&tasks| tasks > Count::ZERO && app.totals.attempts() > Count::ZERO);
    let what = match (tasks, app.gaps.end_events) {
        (Some(tasks), _) => tasks.noun("task"),
        (None, Count::ZERO) => return None,
        (None, ends) => format!("the end of {}", ends.noun("job")),
    };
    Some(format!(
        "it lacks {what}, so Spark's listener queue dropped events (raise {})",
        settings::EVENT_QUEUE_CAPACITY.key
    ))
}

fn omitted(app: &Application, verdict: &Verdict) -> Vec<String> {
    let kinds = [
        (verdict.left_out.0, "the cheapest occurrences of faults"),
        (app.gaps.failures_left_out, "the job failures of the rarest causes"),
        (app.gaps.streams_left_out, "the streaming queries that ran least"),
        (app.gaps.custom_events_left_out, "custom events of further classes"),
    ];
    kinds
        .into_iter()
        .filter(|(count, _)| *count > Count::ZERO)
        .map(|(count, what)| format!("{what} ({count})"))
        .collect()
}

fn time_account(account: &Ledger) -> TimeAccount {
    let mut time = TimeAccount::default();
    for (part, cost) in account.iter() {
        *time.wall_seconds.entry(part.wall_key().to_owned()).or_default() += cost.wall_seconds;
        *time.core_seconds.entry(part.core_key().to_owned()).or_default() += cost.core_seconds;
    }
    for seconds in [&mut time.wall_seconds, &mut time.core_seconds] {
        seconds.values_mut().for_each(|value| *value = rounded(*value));
        seconds.retain(|_, value| *value > 0.0);
    }
    time.wall_seconds.entry(Part::Compute.wall_key().to_owned()).or_default();
    time
}

fn summarize(app: &Application, account: &Ledger, verdict: &Verdict, policy: &Policy) -> Summary {
    let held = account.total();
    let is_known = app.gaps.task_events == Count::ZERO
        && !app.cluster.has_unannounced
        && app.gaps.first_files == Count::ZERO;
    Summary {
        totals: app.totals.clone(),
        stages: app.stage_count,
        duration_seconds: app.duration().as_seconds(),
        core_seconds: held.rounded().core_seconds,
        peak_cores: app.cluster.peak_cores,
        busy_ratio: is_known.then(|| rounded(account.sum(Part::BUSY).core_time() / held.core_time())),
        worst_skew_ratio: verdict.worst_skew_ratio,
        gc_ratio: rounded(app.totals.gc_ratio()),
        price_per_core_hour: policy.price_per_core_hour,
        ..Summary::default()
    }
}

fn stream_report(app: &Application, stream: &Stream) -> StreamReport {
    let (last, rates) = (stream.recent.back().copied().unwrap_or_default(), stream.rates());
    StreamReport {
        id: stream.id.to_string(),
        run_id: stream.run_id.to_string(),
        name: stream.name.as_ref().map(Masked::to_string),
        unique_name: Some(app.label_of(stream)).filter(|label| label != stream.label().as_str()),
        state: stream.state,
        error: stream.failure.as_ref().map(|failure| failure.headline()),
        restarts: stream.restarts,
        batches: stream.batches,
        input_rows: stream.rows,
        dropped_rows: stream.dropped_rows,
        arriving_rows_per_second: rounded(rates.arriving),
        input_rows_per_second: rounded(rates.read),
        processed_rows_per_second: rounded(rates.processed),
        batch_seconds: rates.batch_time.as_seconds(),
        catch_up_seconds: rates.catch_up.map(Millis::as_seconds),
        phase_shares: stream
            .phase_shares()
            .map(|(phase, share)| (phase.to_owned(), rounded(share)))
            .collect(),
        state_rows: last.state_rows,
        state_bytes: last.state_bytes,
        watermark_delay_seconds: last.watermark_delay().map(Millis::as_seconds),
        lag_offsets: last.lag,
        last_seen: stream.last_seen,
        observed_metrics: stream.observed.clone(),
    }
}
