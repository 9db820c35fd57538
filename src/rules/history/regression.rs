use serde::{Deserialize, Serialize};

use super::change;
use crate::model::{Cost, Outline};
use crate::rules::{
    Example, Explain, Finding, Measure, Observation, Rule, RuleId, Severity, Thresholds, evidence,
    lacks_nothing,
};
use crate::text::list;
use crate::units::{Count, Millis, median};

pub static RULE: Rule = Rule {
    id: RuleId::new("regression"),
    title: "regression",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("a run takes {}x the job's usual time or core time (--regression-ratio), or writes nothing", limits.regression_ratio),
    explanation: "\
A run was much slower, or held much more core time, than the job's last ten successful runs; five are needed. It must \
also exceed their median by five times their usual scatter and by five seconds, so a job that always varies is left alone.

The finding gives the reason: more data, a changed plan, settings or Spark version, fewer or later executors, new skew \
or spill, or retries. A run that writes nothing, where every earlier one wrote, is flagged too. After three such runs in \
a row, the change is the new normal.

The cost is the time beyond the usual, less what the run's new findings already count. Only `poll` and `serve` see the \
past runs that this rule needs; `ignis compare` gives the same reasons for any two.",
    example: Example {
        before: "spark.conf.set(\"spark.sql.autoBroadcastJoinThreshold\", -1)  # new since the last good run",
        after: "spark.conf.unset(\"spark.sql.autoBroadcastJoinThreshold\")",
    },
    checks: &[],
    lacks: lacks_nothing,
};

/// How many earlier runs make the baseline.
pub const BASELINE_RUNS: usize = 10;
const FEWEST_RUNS: usize = 5;
const RUNS_UNTIL_NORMAL: usize = 3;
const SCATTERS: f64 = 5.0;
/// The kind of a finding about a run that wrote nothing.
pub const NO_OUTPUT: &str = "no-output";
const LEAST_EXCESS: Millis = Millis::seconds(5);

/// The few numbers of a successful run that tell whether it was unusual.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Vitals {
    pub duration: Millis,
    pub core_time: Millis,
    pub output_records: Count,
}

#[derive(Debug)]
pub struct Deviation {
    /// Which of the earlier runs is the most typical, and so the one to compare with.
    pub typical: usize,
    usual: Vitals,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Time,
    CoreTime,
    NoOutput,
}

/// Which of `earlier`, newest first, is the most typical.
pub fn typical(earlier: &[Vitals]) -> Option<usize> {
    let usual = median(earlier.iter().map(|run| run.duration))?;
    earlier.iter().position(|run| run.duration == usual)
}

/// `earlier` are the job's successful runs before this one, newest first.
pub fn deviation(run: Vitals, earlier: &[Vitals], thresholds: &Thresholds) -> Option<Deviation> {
    let latest = earlier.get(..RUNS_UNTIL_NORMAL).filter(|_| earlier.len() >= FEWEST_RUNS)?;
    let typical = typical(earlier)?;
    let usual = Vitals { core_time: median(earlier.iter().map(|run| run.core_time))?, ..earlier[typical] };
    let stands_out = |of: fn(&Vitals) -> Millis, least_excess: Millis| {
        let scatter =
            median(earlier.iter().map(|run| Millis(of(run).0.abs_diff(of(&usual).0)))).unwrap_or_default();
        let bound = of(&usual)
            .times(thresholds.regression_ratio)
            .max(of(&usual) + scatter.times(SCATTERS).max(least_excess));
        let is_like_this = |other: &&Vitals| of(&run) / of(other) < thresholds.regression_ratio.sqrt();
        // Runs like this one may be the new normal, or a heavy day that comes round regularly.
        let is_familiar = latest.iter().all(|other| is_like_this(&other))
            || earlier[RUNS_UNTIL_NORMAL..].iter().filter(is_like_this).count() >= 2;
        of(&run) >= bound && !is_familiar
    };
    let has_written = |run: &Vitals| run.output_records > Count::ZERO;
    let cores = usual.core_time / usual.duration;
    let kind = if !has_written(&run)
        && earlier.iter().skip_while(|run| !has_written(run)).all(has_written)
        && latest.iter().any(has_written)
    {
        Kind::NoOutput
    } else if stands_out(|run| run.duration, LEAST_EXCESS) {
        Kind::Time
    } else if stands_out(|run| run.core_time, LEAST_EXCESS.times(cores.max(1.0))) {
        Kind::CoreTime
    } else {
        return None;
    };
    Some(Deviation { typical, usual, kind })
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Regression {
    kind: Kind,
    run: Vitals,
    usual: Vitals,
    /// Of this run, and of a typical one.
    rows_read: [Count; 2],
    is_same_input: bool,
    reasons: Vec<String>,
    new_findings: Vec<RuleId>,
}

impl Deviation {
    /// `gained` are the run's findings that the typical run does not have.
    pub fn explain(&self, typical: &Outline, run: &Outline, gained: &[&Finding]) -> Finding {
        let mut reasons = change::reasons(typical, run, gained);
        if self.kind == Kind::CoreTime && run.peak_cores > typical.peak_cores {
            reasons.insert(
                0,
                format!("more executor cores ({} instead of {})", run.peak_cores, typical.peak_cores),
            );
        }
        let loud = gained.iter().filter(|finding| finding.severity > Severity::Info);
        let mut new_findings: Vec<_> = loud.map(|finding| finding.rule.clone()).collect();
        new_findings.dedup();
        let fault = Regression {
            kind: self.kind,
            run: Vitals {
                duration: run.duration,
                core_time: run.core_time,
                output_records: run.totals.output_records,
            },
            usual: self.usual,
            rows_read: [run.totals.input_records, typical.totals.input_records],
            is_same_input: change::is_same_input(&typical.totals, &run.totals),
            reasons,
            new_findings,
        };
        let excess = Cost::new(run.duration - self.usual.duration, run.core_time - self.usual.core_time);
        let counted: Cost = gained.iter().map(|finding| finding.cost).sum();
        Finding::new(
            &Observation::of_run(fault),
            if self.kind == Kind::NoOutput { Cost::default() } else { excess - counted },
        )
    }
}

impl Explain for Regression {
    fn what(&self) -> String {
        let Self { run, usual, rows_read: [read, usually_read], .. } = *self;
        let size = match self.kind {
            Kind::NoOutput => {
                let (written, read) = (usual.output_records.noun("row"), read.noun("row"));
                return format!(
                    "The run wrote nothing, where the job usually writes {written}; it read {read} against the usual {usually_read}"
                );
            }
            Kind::Time => format!(
                "{:.1}x the usual time ({} vs {})",
                run.duration / usual.duration,
                run.duration,
                usual.duration
            ),
            Kind::CoreTime => format!("{:.1}x the usual core time", run.core_time / usual.core_time),
        };
        let input = if self.is_same_input { " on the same input" } else { "" };
        let colon = if self.reasons.is_empty() { "" } else { ": " };
        format!("{size}{input}{colon}{}", self.reasons.join("; "))
    }

    fn fix(&self) -> String {
        let rules: Vec<_> = self.new_findings.iter().map(RuleId::as_str).collect();
        if self.kind == Kind::NoOutput {
            "Check that the input arrived, and that no filter or join drops every row.".to_owned()
        } else if rules.is_empty() {
            "Undo the change if it was not meant. If it was, nothing is needed: it becomes the new normal."
                .to_owned()
        } else {
            format!("Start with this run's new findings, which have the fix: {}.", list(&rules, 4))
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        match self.kind {
            Kind::NoOutput => Vec::new(),
            _ => evidence![
                "duration_seconds": self.run.duration,
                "usual_duration_seconds": self.usual.duration,
                "core_seconds": self.run.core_time,
                "usual_core_seconds": self.usual.core_time,
            ],
        }
    }

    fn kind(&self) -> &str {
        if self.kind == Kind::NoOutput { NO_OUTPUT } else { "" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Durations in seconds, newest first: the run, then those before it.
    fn is_flagged(seconds: &[u64]) -> bool {
        let vitals = |&seconds: &u64| Vitals {
            duration: Millis::seconds(seconds),
            core_time: Millis::seconds(seconds * 8),
            output_records: Count::ONE,
        };
        let runs: Vec<_> = seconds.iter().map(vitals).collect();
        deviation(runs[0], &runs[1..], &Thresholds::default()).is_some()
    }

    #[test]
    fn a_slow_run_needs_five_before_it() {
        assert!(is_flagged(&[240, 100, 104, 98, 101, 99]));
        assert!(!is_flagged(&[240, 100, 104, 98, 101]));
    }

    #[test]
    fn noisy_and_tiny_jobs_are_left_alone() {
        assert!(!is_flagged(&[190, 60, 150, 100, 170, 80, 120]));
        assert!(!is_flagged(&[5, 2, 2, 2, 2, 2]));
    }

    #[test]
    fn a_lasting_change_becomes_normal() {
        assert!(is_flagged(&[240, 235, 245, 100, 104, 98, 101, 99]));
        assert!(!is_flagged(&[240, 238, 235, 245, 100, 104, 98, 101, 99]));
    }
}
