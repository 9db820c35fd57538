use super::remedy;
use crate::application::Stage;
use crate::rules::advice::InForce;
use crate::rules::stage::lacks_tasks;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity};
use crate::units::{Count, percent};

pub static RULE: Rule = Rule {
    id: RuleId("failed-tasks"),
    title: "failed tasks",
    severities: &[Severity::Warning, Severity::Info],
    fires_when: |limits| {
        let (failed, speculative) = (percent(limits.failure_rate), percent(limits.speculation_rate));
        format!("{failed} of a stage's attempts fail (--failure-rate), or (info) {speculative} are speculative (--speculation-rate)")
    },
    explanation: "\
Many attempts of a stage failed and were retried. The job may have succeeded, but four failures of one task end it. \
The finding names the commonest cause, and the host if nearly all failures were on one.

Tasks that were killed, because a job was cancelled or a speculative copy won, are not failures.

The cost is the time of the attempts that were thrown away.",
    check: Some(check),
    lacks: lacks_tasks,
};

fn check(run: &Check) -> Vec<Finding> {
    let mut findings = run.each_stage(|stage| failures(run, stage));
    findings.extend(run.each_stage(|stage| speculation(run, stage)));
    findings
}

fn failures(run: &Check, stage: &Stage) -> Option<Finding> {
    let (failed, attempts) = (stage.totals.failed_tasks, stage.totals.attempts());
    let failure = stage.commonest_cause().filter(|_| failed / attempts >= run.thresholds.failure_rate)?;
    let has_other_hosts = |host: &str| stage.tasks.all.tasks.iter().any(|task| &*task.host != host);
    let bad_host = stage
        .failures_by_host
        .iter()
        .find(|(host, count)| **count >= Count(3) && **count / failed >= 0.9 && has_other_hosts(host));
    let host = bad_host.map_or("", |(host, _)| host);
    let in_force = InForce::of(run.app, stage);
    let (on_host, (fix, setting)) = match host {
        "" => (String::new(), remedy(failure, in_force)),
        _ => {
            let key = if in_force.is_at_least(3, 1) {
                "spark.excludeOnFailure.enabled"
            } else {
                "spark.blacklist.enabled"
            };
            (
                format!(" on {host}"),
                (
                    format!("Tasks succeed on other hosts, so check {host} or take it out of the cluster."),
                    in_force.set(key, true),
                ),
            )
        }
    };
    let what = format!(
        "{failed} of {} failed ({}){on_host}, with {}",
        attempts.noun("task attempt"),
        percent(failed / attempts),
        failure.headline()
    );
    let finding = Finding::in_stage(&RULE, run.app, stage, what)
        .quoting(failure)
        .costing(Cost::of_work(stage, stage.totals.failed_time))
        .on_host(host)
        .fix(fix)
        .settings(setting)
        .evidence([("failed_attempts", failed.as_f64()), ("attempts", attempts.as_f64())]);
    Some(finding)
}

fn speculation(run: &Check, stage: &Stage) -> Option<Finding> {
    let (copies, attempts) = (stage.totals.speculative_tasks, stage.totals.attempts());
    if copies == Count::ZERO || copies / attempts < run.thresholds.speculation_rate {
        return None;
    }
    let in_force = InForce::of(run.app, stage);
    let what = format!(
        "{copies} of {} were speculative ({})",
        attempts.noun("task attempt"),
        percent(copies / attempts)
    );
    let raised = |key: &str, value: f64| {
        let is_lower = in_force
            .get(key)
            .and_then(|set| set.parse::<f64>().ok())
            .map_or(!in_force.is_at_least(4, 0), |set| set < value);
        in_force.set(key, value).filter(|_| is_lower)
    };
    let finding = Finding::in_stage(&RULE, run.app, stage, what)
        .of_kind("speculation")
        .severity(Severity::Info)
        .costing(Cost::of_work(stage, stage.totals.killed_time))
        .fix("Either some hosts are slow, or speculation starts too eagerly for tasks whose times vary this much.")
        .settings([raised("spark.speculation.multiplier", 3.0), raised("spark.speculation.quantile", 0.9)].into_iter().flatten())
        .evidence([("speculative_attempts", copies.as_f64()), ("attempts", attempts.as_f64())]);
    Some(finding)
}
