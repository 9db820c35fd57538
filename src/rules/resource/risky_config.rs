use crate::application::Application;
use crate::rules::advice::{ADAPTIVE, InForce, MAX_RESULT_SIZE};
use crate::rules::{Check, Finding, Rule, RuleId, Severity};
use crate::text::list;
use crate::units::Bytes;

pub static RULE: Rule = Rule {
    id: RuleId("risky-config"),
    title: "risky setting",
    severities: &[Severity::Info, Severity::Warning],
    fires_when: |_| "a setting is known to hurt (info), or a credential stands in the log in clear (warning)".to_owned(),
    explanation: "\
A setting was changed to a value that is known to hurt: adaptive execution or its skew handling off, no limit on the \
size of results, shuffle compression off, corrupt or missing files ignored, or a heartbeat as slow as the network timeout.

It is a warning when a password, key or token is in the event log, where everyone who can open the History Server can \
read it. The finding names the setting and never its value.",
    check: Some(check),
    lacks: |app| {
        let has_none = app.settings.values.is_empty() && !app.spark_version.is_empty() && app.cluster.peak_cores.0 > 0;
        has_none.then_some("the log has no environment event; see spark.eventLog.excludedPatterns")
    },
};

/// A setting, its harmful value, the value to use, and the harm.
const HARMFUL: [(&str, &str, &str, &str); 5] = [
    (
        ADAPTIVE,
        "false",
        "true",
        "Spark cannot merge small partitions, split skewed ones or switch to a broadcast join",
    ),
    ("spark.sql.adaptive.skewJoin.enabled", "false", "true", "a hot key in a join is left to one task"),
    ("spark.shuffle.compress", "false", "true", "shuffles take several times the disk and network"),
    ("spark.sql.files.ignoreCorruptFiles", "true", "false", "damaged input is dropped without an error"),
    (
        "spark.sql.files.ignoreMissingFiles",
        "true",
        "false",
        "input that disappears is dropped without an error",
    ),
];

fn check(run: &Check) -> Vec<Finding> {
    let app = run.app;
    let risky = |key: &str, state: &str, harm: &str| {
        Finding::new(&RULE, format!("{key} is {state}, so {harm}"))
            .of_kind(key)
            .severity(Severity::Info)
            .fix("Remove the setting, unless the job depends on it.")
    };
    // Spark itself turns adaptive execution off for micro-batches.
    let dearest_query = app
        .stages
        .iter()
        .filter(|stage| stage.query.is_some() && !stage.is_micro_batch)
        .max_by_key(|stage| stage.totals.task_time);
    let in_force = InForce::of(app, dearest_query);
    let mut findings = Vec::new();
    for (key, harmful, good, harm) in HARMFUL {
        let applies = !key.starts_with("spark.sql.")
            || (dearest_query.is_some()
                && app.streams.is_empty()
                && (in_force.is_at_least(3, 0) || !key.contains("adaptive")));
        // Another finding already advises this very change.
        let is_advised = run.found.iter().any(|finding| {
            finding.cost.wall() >= run.floor()
                && finding.details.settings.iter().any(|setting| setting.key == key)
        });
        if applies
            && !is_advised
            && in_force.get(key).is_some_and(|value| value.eq_ignore_ascii_case(harmful))
        {
            findings.push(risky(key, harmful, harm).settings(in_force.set(key, good)));
        }
    }
    if in_force.get(MAX_RESULT_SIZE).is_some_and(|size| Bytes::parse(size, Bytes(1)) == Some(Bytes::ZERO)) {
        let limit = in_force.size("spark.driver.memory", Bytes::gib(1)).times(0.5);
        let finding = risky(
            MAX_RESULT_SIZE,
            "unlimited",
            "a large collect() crashes the driver instead of failing its job",
        );
        findings.push(finding.settings(in_force.set(MAX_RESULT_SIZE, limit.as_setting())));
    }
    let time = |key| humantime::parse_duration(in_force.get(key)?).ok();
    let timeout = time("spark.network.timeout").unwrap_or(std::time::Duration::from_secs(120));
    if time("spark.executor.heartbeatInterval").is_some_and(|interval| interval > timeout / 2) {
        let finding = risky(
            "spark.executor.heartbeatInterval",
            "over half of spark.network.timeout",
            "one late heartbeat loses an executor",
        );
        findings.push(finding.settings(in_force.set("spark.executor.heartbeatInterval", "10s")));
    }
    findings.extend(leak(app));
    findings
}

fn leak(app: &Application) -> Option<Finding> {
    let keys: Vec<_> = app.settings.leaks.iter().collect();
    let finding = Finding::new(&RULE, format!("The event log holds a credential in clear, under {}", list(&keys, 3))).of_kind("leak").fix(
        "Rotate the credential. Then pass it through a credential provider or secret store, or extend spark.redaction.regex to match the key.",
    );
    (!keys.is_empty()).then_some(finding)
}
