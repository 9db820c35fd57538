use serde::{Deserialize, Serialize};

use crate::rules::{
    Advice, Advise, Check, Example, Explain, Measure, Observation, Rule, RuleId, RunCheck, Severity, Worth,
    lacks_events,
};
use crate::spark::{Setting, format_size, settings};
use crate::text::{Masked, list};
use crate::units::{Bytes, Count};

pub static RULE: Rule = Rule {
    id: RuleId::new("risky-config"),
    title: "risky setting",
    severities: &[Severity::Info, Severity::Warning],
    fires_when: |_| "a setting is known to hurt (info), or a credential stands in the log in clear (warning)".to_owned(),
    explanation: "\
A setting was changed to a value that is known to hurt: adaptive execution or its skew handling off, no limit on the \
size of results, shuffle compression off, corrupt or missing files ignored, or a heartbeat as slow as the network timeout.

It is a warning when a password, key or token is in the event log, where everyone who can open the History Server can \
read it. The finding names the setting and never its value.",
    example: Example {
        before: "spark.conf.set(\"spark.sql.adaptive.enabled\", False)",
        after: "spark.conf.unset(\"spark.sql.adaptive.enabled\")",
    },
    checks: &[Check::Run(check)],
    lacks: |app| {
        let has_none = app.settings.values.is_empty() && !app.spark_version.is_empty() && app.cluster.peak_cores > Count::ZERO;
        lacks_events(has_none, "no environment event")
    },
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RiskyConfig {
    Harmful { key: Masked, state: Masked, harm: Masked },
    Leak { keys: Vec<Masked> },
}

/// Flags, with the value that hurts and how.
static FLAGS: [(&Setting, bool, &str); 5] = [
    (
        &settings::ADAPTIVE,
        false,
        "Spark cannot merge small partitions, split skewed ones or switch to a broadcast join",
    ),
    (&settings::SKEW_JOIN, false, "a hot key in a join is left to one task"),
    (&settings::SHUFFLE_COMPRESS, false, "shuffles take several times the disk and network"),
    (&settings::IGNORE_CORRUPT_FILES, true, "damaged input is dropped without an error"),
    (&settings::IGNORE_MISSING_FILES, true, "input that disappears is dropped without an error"),
];

fn check(run: RunCheck) -> Vec<Observation> {
    let (app, conf) = (run.app, run.app.conf_of_longest_query());
    let harmful = |setting: &Setting, state: &'static str, harm: &'static str, advice: Option<Advice>| {
        let fault = RiskyConfig::Harmful { key: setting.key.into(), state: state.into(), harm: harm.into() };
        Observation::of_run(fault).severity(Severity::Info).advising(advice)
    };
    // Spark itself turns adaptive execution off for micro-batches.
    let has_batch_queries =
        app.longest.queries.iter().any(|(query, _)| query.stages > Count::ZERO) && !app.is_streaming();
    let mut observations = Vec::new();
    for (setting, value, harm) in FLAGS {
        let is_adaptive = [settings::ADAPTIVE.key, settings::SKEW_JOIN.key].contains(&setting.key);
        let applies = setting.key == settings::SHUFFLE_COMPRESS.key
            || (has_batch_queries && (!is_adaptive || conf.platform.is_at_least(3, 0)));
        if applies && conf.given(setting).is_some() && conf.flag(setting) == value {
            observations.push(harmful(
                setting,
                if value { "true" } else { "false" },
                harm,
                conf.set(setting, !value),
            ));
        }
    }
    if conf.value(&settings::MAX_RESULT_SIZE).is_some()
        && conf.size(&settings::MAX_RESULT_SIZE) == Bytes::ZERO
    {
        let limit =
            conf.set(&settings::MAX_RESULT_SIZE, format_size(conf.size(&settings::DRIVER_MEMORY).times(0.5)));
        let harm = "a large collect() crashes the driver instead of failing its job";
        observations.push(harmful(&settings::MAX_RESULT_SIZE, "unlimited", harm, limit));
    }
    if conf.time(&settings::HEARTBEAT_INTERVAL) / conf.time(&settings::NETWORK_TIMEOUT) > 0.5 {
        let default = settings::HEARTBEAT_INTERVAL.default_on(conf.platform).unwrap_or_default();
        let advice = conf.lower(&settings::HEARTBEAT_INTERVAL, default);
        observations.push(harmful(
            &settings::HEARTBEAT_INTERVAL,
            "over half of the network timeout",
            "one late heartbeat loses an executor",
            advice,
        ));
    }
    if !app.settings.leaks.is_empty() {
        observations.push(Observation::of_run(RiskyConfig::Leak {
            keys: app.settings.leaks.iter().cloned().collect(),
        }));
    }
    observations
}

impl Explain for RiskyConfig {
    fn what(&self) -> String {
        match self {
            Self::Harmful { key, state, harm } => format!("{key} is {state}, so {harm}"),
            Self::Leak { keys } => {
                format!("The event log holds a credential in clear, under {}", list(keys, 3))
            }
        }
    }

    fn fix(&self) -> String {
        let fix = match self {
            Self::Harmful { .. } => "Remove the setting, unless the job depends on it.",
            Self::Leak { .. } => {
                "Rotate the credential. Then pass it through a credential provider or secret store, or extend spark.redaction.regex to match the key."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        Vec::new()
    }

    fn worth(&self) -> Worth {
        Worth::Always
    }

    fn kind(&self) -> &str {
        match self {
            Self::Harmful { key, .. } => key,
            Self::Leak { .. } => "leak",
        }
    }
}
