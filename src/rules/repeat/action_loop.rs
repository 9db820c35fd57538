use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::forget_cheapest;
use crate::model::{Part, Place, Scan, Work};
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Memory, Observation, Round, Rule, RuleId, Severity,
    WorkCheck, Worth, evidence, lacks_nothing,
};
use crate::text::Fingerprint;
use crate::units::{Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("action-loop"),
    title: "loop of actions",
    severities: &[Severity::Warning],
    fires_when: |_| format!("one line of code runs {FEWEST_ACTIONS} actions of under {LONGEST_ACTION} each"),
    explanation: "\
A loop on the driver ran one small query after another, such as a `count()` for each column or a write for each \
country. Each one pays for planning and scheduling, leaves most cores idle, and often reads the same input again.

Where the log has no line of code, actions count as one loop if they do the same thing to the same tables. Loops \
inside MLlib, Delta and Iceberg, micro-batches, and shells are left alone.

The cost is nine tenths of the time in which the repeats planned, scheduled or left cores idle, and of their work too \
if they read the same input as the round before.",
    example: Example {
        before: "for country in countries:\n    counts[country] = orders.where(col(\"country\") == country).count()",
        after: "counts = dict(orders.groupBy(\"country\").count().collect())",
    },
    checks: &[Check::Repeat(check)],
    lacks: lacks_nothing,
};

const FEWEST_ACTIONS: Count = Count(10);
const LONGEST_ACTION: Millis = Millis::seconds(30);
const SHORTEST: Millis = Millis::seconds(3);
const SAVED_SHARE: f64 = 0.9;
/// A longer pause between two rounds is the driver's own work.
const LONGEST_PAUSE: Millis = Millis(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActionLoop {
    signature: Fingerprint,
    actions: Count,
    time: Millis,
    writes: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loops(BTreeMap<Fingerprint, Loop>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Loop {
    actions: Count,
    time: Millis,
    last_input: Option<Fingerprint>,
}

fn check(check: WorkCheck, memory: &mut Memory) -> Vec<Observation> {
    let work = check.work;
    let is_the_users = !work.is_micro_batch
        && !work.is_listing
        && work.query.as_ref().is_none_or(|query| query.user.is_none())
        && work.stages.iter().all(|stage| stage.caller.is_none());
    if work.stages.is_empty()
        || !is_the_users
        || work.duration() > LONGEST_ACTION
        || check.app.is_interactive()
    {
        return Vec::new();
    }
    let place = match (&work.query, work.stages.last()) {
        (None, Some(stage)) => Place::of_node(work, stage, None),
        _ => Place::of_work(work),
    };
    // Without a line, RDD jobs cannot be told from one another.
    let name = match (place.code_line(), &work.query) {
        (Some(code), _) => code.call.and(Fingerprint(code.line.into())),
        (None, Some(_)) => work
            .inputs()
            .into_iter()
            .map(|input| Fingerprint::of_shape(input))
            .fold(Fingerprint::of_shape(work.description()), Fingerprint::and),
        (None, None) => return Vec::new(),
    };
    let (input, loops) = (input_of(work), &mut memory.loops.0);
    let seen = loops.entry(name).or_default();
    seen.actions += Count::ONE;
    seen.time += work.duration();
    let rereads = input.is_some() && std::mem::replace(&mut seen.last_input, input) == input;
    let is_first = seen.actions == Count::ONE;
    forget_cheapest(loops, |seen| seen.time);
    if is_first {
        return Vec::new();
    }
    let identity = if place.code_line().is_some() { Identity::Action } else { Identity::Named(name) };
    let fault =
        ActionLoop { signature: name, actions: Count::ZERO, time: Millis::ZERO, writes: work.has_written() };
    vec![
        Observation::new(fault, place)
            .identified_by(identity)
            .in_round(Round::Provisional)
            .claiming(claims(work, rereads)),
    ]
}

/// The same for two queries that scan the same files or cache. `None` for RDD code, whose rounds
/// mostly build on each other.
fn input_of(work: &Work) -> Option<Fingerprint> {
    let scans = work.plan()?.scans();
    // A filter on partitions may pick others each time.
    let of_scan =
        |(_, scan): (_, &Scan)| (!scan.has_partition_filter).then(|| Fingerprint::of(&scan.location));
    scans.map(of_scan).reduce(|all, one| Some(all?.and(one?)))?
}

fn claims(work: &Work, rereads: bool) -> Vec<Claim> {
    const OVERHEAD_IN_STAGE: &[Part] = &[Part::Overhead, Part::IdleNarrow, Part::IdleTail, Part::Scheduling];
    const ON_DRIVER: &[Part] =
        &[Part::Planning, Part::Scheduling, Part::Listing, Part::Broadcast, Part::Commit, Part::Result];
    // Rows that are written have to be written either way.
    let work_share = if work.has_written() { SAVED_SHARE / 2.0 } else { SAVED_SHARE };
    let mut claims = vec![Claim::outside_stages(ON_DRIVER, SAVED_SHARE)];
    if work.ledger[Part::Driver].wall() <= LONGEST_PAUSE {
        claims.push(Claim::outside_stages(&[Part::Driver], SAVED_SHARE));
    }
    for stage in &work.stages {
        claims.push(Claim::of_parts(stage, OVERHEAD_IN_STAGE, SAVED_SHARE));
        if rereads {
            claims.push(Claim::of_parts(
                stage,
                &[Part::Compute, Part::Gc, Part::Shuffle, Part::Waiting],
                work_share,
            ));
        }
    }
    claims
}

impl Explain for ActionLoop {
    fn what(&self) -> String {
        format!(
            "the same code ran {} actions of {} each, one after another",
            self.actions,
            self.time.per(self.actions)
        )
    }

    fn fix(&self) -> String {
        let fix = match self.writes {
            true => {
                "Replace the loop with one write that uses partitionBy(), or collect the pieces into one DataFrame and write once."
            }
            false => {
                "Replace the loop with one action: a groupBy() over the loop's values, or one agg() with an expression for each."
            }
        };
        fix.to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["actions": self.actions, "loop_seconds": self.time]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }

    fn tells_its_count(&self) -> bool {
        true
    }

    fn conclude(&mut self, memory: &Memory) -> Option<f64> {
        let seen = memory.loops.0.get(&self.signature).filter(|seen| seen.actions >= FEWEST_ACTIONS)?;
        (self.actions, self.time) = (seen.actions, seen.time);
        Some(1.0)
    }
}
