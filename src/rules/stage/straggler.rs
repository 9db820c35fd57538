use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use super::outlier::Outlier;
use crate::model::{Part, StageState};
use crate::rules::{
    Advise, Check, Claim, Example, Explain, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    evidence,
};
use crate::spark::settings;
use crate::text::Masked;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("straggler"),
    title: "slow task",
    severities: &[Severity::Warning],
    fires_when: |limits| format!("a task with no more data than its peers takes {}x their time (--skew-ratio)", limits.skew_ratio),
    explanation: "\
One task was slow although it had no more data than the others, so changing keys or partitions will not help. \
The finding names its host and what it spent the time on: garbage collection, shuffle fetches, computing, or waiting \
for something outside the JVM, such as a database, storage or a Python worker.

Pauses of a second or two are normal on any machine and are left alone.

It also finds the last tasks of a stage that had still not ended when it was cancelled.

The cost is the cores that stood idle beside the task, and its own extra time unless it was computing.",
    example: Example { before: "requests.get(url)", after: "requests.get(url, timeout=5)" },
    checks: &[Check::Stage(check), Check::Stage(check_for_a_hang)],
    lacks: lacks_tasks,
};

const SHORTEST_HANG: Millis = Millis::minutes(5);
const SHORTEST_DELAY: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Straggler {
    task: i64,
    host: Masked,
    duration: Millis,
    usual: Millis,
    cpu_time: Millis,
    activity: Activity,
    can_speculate: bool,
    has_other_hosts: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Activity {
    Gc(Millis),
    Fetching(Millis),
    Computing,
    Waiting,
    NeverEnded(Count),
}

fn check(at: StageCheck) -> Option<Observation> {
    let stage = at.stage;
    let outlier = Outlier::of(stage, at.thresholds.skew_ratio).filter(Outlier::is_straggler)?;
    // In a run of a few seconds even a short pause is most of it.
    if outlier.excess() < SHORTEST_DELAY.min(at.app.duration().per(Count(2))) || stage.has_cache_misses() {
        return None;
    }
    let task = outlier.task;
    let is_mostly = |time: Millis| time / outlier.excess() >= 0.5;
    let activity = if is_mostly(task.gc_time) {
        Activity::Gc(task.gc_time)
    } else if is_mostly(task.fetch_wait) {
        Activity::Fetching(task.fetch_wait)
    } else if is_mostly(task.cpu_time) {
        Activity::Computing
    } else {
        Activity::Waiting
    };
    // Spark never starts the copy on the host that runs the original.
    let has_other_hosts = stage.tasks.all.tasks.iter().any(|other| other.host != task.host);
    let may_help = has_other_hosts && stage.slots() > Count::ONE && !matches!(activity, Activity::Computing);
    let speculation = at.conf.set(&settings::SPECULATION, true).filter(|_| may_help);
    let fault = Straggler {
        task: task.id,
        host: Masked::clone(&task.host),
        duration: task.duration,
        usual: outlier.usual,
        cpu_time: task.cpu_time,
        activity,
        can_speculate: speculation.is_some(),
        has_other_hosts,
    };
    // What it computed still has to be computed.
    let needless = if matches!(activity, Activity::Computing) { Millis::ZERO } else { outlier.excess() };
    let (in_gc, fetching) = (task.gc_time.min(needless), task.fetch_wait.min(needless - task.gc_time));
    let of = |parts: &[Part], time: Millis| {
        let share_of_busy = stage.ledger.sum(parts).core_time() / stage.ledger.sum(Part::BUSY).core_time();
        Claim::of_parts(stage, parts, time / stage.totals.task_time.times(share_of_busy))
    };
    let claims = [
        of(&[Part::Gc], in_gc),
        of(&[Part::Shuffle], fetching),
        of(&[Part::Compute, Part::Waiting, Part::Overhead, Part::Wasted], needless - in_gc - fetching),
        outlier.claim_on_idle_cores(stage),
    ];
    Some(at.found(fault).claiming(claims).advising(speculation))
}

/// A stage that was given up on long after all but its last few tasks had ended.
fn check_for_a_hang(at: StageCheck) -> Option<Observation> {
    let stage = at.stage;
    let is_cut_off =
        stage.state == StageState::Unknown && stage.started() + stage.wall() >= at.app.last_event();
    let (tasks, waited) = (stage.partitions() - stage.totals.tasks, stage.ledger[Part::UnknownTime].wall());
    let is_the_tail = tasks > Count::ZERO && tasks <= stage.slots() && tasks < stage.totals.tasks;
    let is_long = waited >= SHORTEST_HANG.max(stage.tasks.longest().times(at.thresholds.skew_ratio));
    if !(stage.state == StageState::Cancelled || is_cut_off) || !is_the_tail || !is_long {
        return None;
    }
    let fault = Straggler {
        task: 0,
        host: Masked::default(),
        duration: waited,
        usual: stage.tasks.all.median_duration(),
        cpu_time: Millis::ZERO,
        activity: Activity::NeverEnded(tasks),
        can_speculate: false,
        has_other_hosts: false,
    };
    Some(at.found(fault).claiming([Claim::of_parts(stage, &[Part::UnknownTime], 1.0)]))
}

impl Straggler {
    pub fn is_in_gc(&self) -> bool {
        matches!(self.activity, Activity::Gc(_))
    }

    pub fn is_in_fetches(&self) -> bool {
        matches!(self.activity, Activity::Fetching(_))
    }
}

impl Explain for Straggler {
    fn what(&self) -> String {
        let activity = match self.activity {
            Activity::Gc(time) => format!("spent {time} in garbage collection"),
            Activity::Fetching(time) => format!("waited {time} for shuffle data"),
            Activity::Computing => format!("computed for {}", self.cpu_time),
            Activity::NeverEnded(tasks) => {
                let Self { duration, usual, .. } = self;
                return format!(
                    "{} had not ended {duration} after the others, which took {usual} each",
                    tasks.noun("task")
                );
            }
            Activity::Waiting => "waited on something outside the JVM".to_owned(),
        };
        let host = if self.host.is_empty() { String::new() } else { format!(" on {}", self.host) };
        let Self { task, duration, usual, .. } = self;
        format!(
            "task {task}{host} took {duration} vs {usual} for its peers, with no more data; it {activity}"
        )
    }

    fn fix(&self) -> String {
        let fix = match self.activity {
            Activity::Gc(_) => "Look at what else filled that executor's heap, such as cached data.",
            Activity::Fetching(_) => "Check the network of that host and the disks of those that served it.",
            Activity::Computing => "Look for a few rows that are very costly to process, or for a slow host.",
            Activity::NeverEnded(_) => {
                "The log does not say what it was doing. Look for a hot key or a call without a timeout; a thread dump in the Spark UI tells which."
            }
            Activity::Waiting => {
                "Put a timeout on its calls to outside services, and check that host's disk and network."
            }
        };
        match self.can_speculate {
            true => {
                format!("{fix} If the task is safe to run twice, speculation starts a copy on another host.")
            }
            false => fix.to_owned(),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["task_seconds": self.duration, "peer_seconds": self.usual, "cpu_seconds": self.cpu_time]
    }

    fn has_one_cause_everywhere(&self) -> bool {
        self.has_other_hosts
    }

    fn host(&self) -> Option<&Masked> {
        Some(&self.host).filter(|host| !host.is_empty())
    }
}
