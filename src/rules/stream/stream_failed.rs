use super::{about, each_stream, lacks_progress};
use crate::rules::advice::InForce;
use crate::rules::failure::{failed_tasks, remedy};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};

pub static RULE: Rule = Rule {
    id: RuleId("stream-failed"),
    title: "failed query",
    severities: &[Severity::Error],
    fires_when: |_| "a streaming query ends with an exception".to_owned(),
    explanation: "\
A streaming query ended with an exception. The finding gives the root cause and the line of the user's code, as \
`job-failed` does. The application may live on, looking healthy, while nothing is processed.

It clears when the query has been restarted and has finished a batch.",
    check: Some(check),
    lacks: lacks_progress,
};

fn check(run: &Check) -> Vec<Finding> {
    each_stream(run, |stream| {
        let failure = stream.failure.as_ref()?;
        let (fix, setting) = remedy(failure, InForce::of(run.app, None));
        let finding = about(
            &RULE,
            stream,
            format!("failed after {} with {}", stream.batches.noun("batch"), failure.headline()),
        )
        .severity(Severity::Error)
        .quoting(failure)
        .fix(format!("{fix} Then restart the query from its checkpoint."))
        .settings(setting);
        let failed = run.app.stages.iter().filter(|stage| stage.is_micro_batch && stage.has_failed);
        Some(failed.fold(finding, |finding, stage| finding.explains_at(stage.key, [&failed_tasks::RULE])))
    })
}
