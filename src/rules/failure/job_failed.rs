use super::{failed_tasks, remedy};
use crate::application::{Application, JobFailure};
use crate::rules::advice::InForce;
use crate::rules::{Check, Cost, Finding, Rule, RuleId, Severity, lacks_nothing};
use crate::text::Fingerprint;

pub static RULE: Rule = Rule {
    id: RuleId("job-failed"),
    title: "failed job",
    severities: &[Severity::Error, Severity::Warning],
    fires_when: |_| "a job or the last query fails, or the driver exits with an error".to_owned(),
    explanation: "\
A Spark job failed. The finding gives the root cause from the stack trace: out of memory, a fetch failure, a missing \
file, a permission, a full disk, or the Python or JVM exception with the line of the user's code that raised it.

It is a warning if the application caught the error and went on. A job that was cancelled, by its user or by adaptive \
execution, is no failure. Before Spark 4 a log does not tell whether the driver's own code failed outside any job.

The cost is the time that the failed job ran.",
    check: Some(check),
    lacks: lacks_nothing,
};

fn check(run: &Check) -> Vec<Finding> {
    let app = run.app;
    // A query that fails at once and is caught is how programs probe for a table or path.
    let failures = app
        .failures
        .iter()
        .filter(|failed| !failed.is_micro_batch && (failed.job.is_some() || !failed.went_on));
    let mut findings: Vec<Finding> = failures.map(|failed| report(app, failed)).collect();
    let is_explained = findings.iter().any(|finding| finding.severity == Severity::Error)
        || app.streams.iter().any(|stream| stream.failure.is_some());
    if let Some(code) = app.exit_code.filter(|&code| code != 0 && !is_explained) {
        let finding =
            Finding::new(&RULE, format!("The driver exited with code {code}, outside any Spark job"));
        findings.push(
            finding
                .severity(Severity::Error)
                .fix("Read the driver's log: the event log does not hold its exception."),
        );
    }
    findings
}

fn report(app: &Application, failed: &JobFailure) -> Finding {
    let failure = &failed.failure;
    let subject = match (failed.job, failed.query) {
        (Some(job), _) => format!("job {job}"),
        (None, Some(query)) => format!("query {query}"),
        (None, None) => "a job".to_owned(),
    };
    let caught = if failed.went_on { "the application went on after " } else { "" };
    let what = format!("{caught}{subject} failed with {}", failure.headline());
    let stage = failed.stage.and_then(|key| app.stage(key));
    let mut finding = match stage {
        Some(stage) => Finding::in_stage(&RULE, app, stage, what),
        None => Finding::new(&RULE, crate::text::capitalize(&what)),
    };
    finding.details.count = failed.count;
    let cores = stage.map_or(app.cluster.peak_cores, |stage| stage.cores());
    let (fix, setting) = remedy(failure, InForce::of(app, stage));
    let finding = finding
        .identified_by(
            Fingerprint::of(&failure.class)
                .and(Fingerprint::of_shape(failure.site.as_deref().unwrap_or_default())),
        )
        .severity(if failed.went_on { Severity::Warning } else { Severity::Error })
        .quoting(failure)
        .costing(Cost::new(failed.wall, failed.wall.times(cores.as_f64())))
        .fix(fix)
        .settings(setting);
    let alike = app.stages.iter().filter(|stage| {
        stage.commonest_cause().is_some_and(|cause| cause.is_like(failure)) || Some(stage.key) == failed.stage
    });
    alike.fold(finding, |finding, stage| finding.explains_at(stage.key, [&failed_tasks::RULE]))
}
