use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::forget_cheapest;
use crate::model::{Format, Node, Operator, Place, Plan, Stage, StageKey, Work};
use crate::rules::plan::lacks_plans;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Memory, Observation, Round, Rule, RuleId, Severity,
    WorkCheck, Worth, evidence,
};
use crate::spark::code::Caller;
use crate::text::{Fingerprint, Masked};
use crate::units::{Count, Millis, Timestamp};

pub static RULE: Rule = Rule {
    id: RuleId::new("recomputation"),
    title: "recomputation",
    severities: &[Severity::Warning],
    fires_when: |_| format!("the same rows are computed from the start again, for {SHORTEST} in all"),
    explanation: "\
Several actions each computed the same rows from the start, because a DataFrame or RDD is a recipe and not a result. \
A `count()` for a log line before a write is enough.

Two subplans are the same if they do the same scan, join, window or costly function on the same input, and yield the \
same number of rows. In RDD and MLlib code, two stages are the same if they compute the same RDD, or read the same \
records one after the other. Reading other columns of a Parquet or ORC table is other work. Reading the same columns \
or the same shuffle is nearly as quick as reading a cache, so it counts from the third time, and for half. Three or more \
scans of the same rows within one query count too.

The cost is that of each repeat, but no more than the quickest run so far took, less a fifth for reading the cache.",
    example: Example {
        before: "joined = orders.join(users, \"user_id\")\nprint(joined.count())\njoined.write.parquet(path)",
        after: "joined = orders.join(users, \"user_id\").cache()\nprint(joined.count())\njoined.write.parquet(path)",
    },
    checks: &[Check::Repeat(check)],
    lacks: lacks_plans,
};

const SHORTEST: Millis = Millis::seconds(3);
/// Less task time than this is mostly the overhead of any stage.
const LEAST_WORK: Millis = Millis::seconds(1);
/// Two scans of one table are how a query joins it to its own summary.
const FEWEST_BRANCHES: Count = Count(3);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recomputation {
    signature: Fingerprint,
    runs: Count,
    /// Zero where the log does not count them.
    rows: Count,
    subject: Subject,
    code: Code,
    /// Where the RDD to cache is made.
    site: Option<Masked>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Subject {
    ColumnarScan,
    Shuffle,
    /// Parsing text, or a scan through a connector or RDD code.
    Input,
    /// A join, a window or a costly function.
    Computation,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Code {
    DataFrame,
    /// Several branches of one query.
    OneQuery,
    Rdd,
    MachineLearning,
}

impl Subject {
    /// From which run on a repeat counts, and the share of it that a cache would save.
    fn terms(self) -> (Count, f64) {
        match self {
            Self::ColumnarScan | Self::Shuffle => (Count(3), 0.5),
            Self::Input | Self::Computation => (Count(2), 0.8),
        }
    }
}

/// What has been computed so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Computations(BTreeMap<Fingerprint, Seen>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Seen {
    runs: Count,
    quickest: Millis,
    ended: Timestamp,
    /// Names the finding that its repeats belong to.
    finding: Option<Fingerprint>,
}

/// One run of something that may have been computed before.
struct Candidate<'a> {
    fault: Recomputation,
    place: Place,
    /// Names it in every run of the job.
    name: Fingerprint,
    stages: Vec<&'a Stage>,
    /// Equal sizes are no proof for stages that overlap, which may read twin tables.
    is_guessed: bool,
}

fn check(check: WorkCheck, memory: &mut Memory) -> Vec<Observation> {
    let (work, seen) = (check.work, &mut memory.computations.0);
    if work.is_micro_batch
        || work.is_listing
        || work.stages.iter().any(|stage| stage.caller == Some(Caller::TableFormat))
    {
        return Vec::new();
    }
    let mut candidates = work.plan().map(|plan| in_plan(work, plan)).unwrap_or_default();
    candidates
        .extend(work.stages.iter().filter(|stage| is_sound(stage)).flat_map(|stage| in_rdds(work, stage)));
    let mut counted = BTreeSet::new();
    let mut repeats = Vec::new();
    for candidate in candidates {
        // What lies below a repeated step is repeated with it.
        let quickest = remember(seen, &candidate)
            .filter(|_| candidate.stages.iter().all(|stage| !counted.contains(&stage.key)));
        if let Some(quickest) = quickest {
            counted.extend(candidate.stages.iter().map(|stage| stage.key));
            repeats.push((candidate, quickest));
        }
    }
    let rescans = work.plan().map(|plan| within_query(work, plan, &counted)).unwrap_or_default();
    // All that one action repeats is mended together, and with it what those repeats had joined.
    let known = repeats.iter().find_map(|(candidate, _)| seen.get(&candidate.fault.signature)?.finding);
    let Some(finding) = known.or(repeats.first().map(|(candidate, _)| candidate.name)) else {
        return rescans;
    };
    let mut observations = rescans;
    for (Candidate { fault, place, stages, .. }, quickest) in repeats {
        seen.entry(fault.signature).and_modify(|seen| seen.finding = Some(finding));
        let share = fault.subject.terms().1 * (quickest / task_time(&stages));
        let claims = stages.iter().map(|stage| Claim::of_stage(stage, share));
        observations.push(
            Observation::new(fault, place)
                .identified_by(Identity::Named(finding))
                .in_round(Round::Repeated)
                .claiming(claims),
        );
    }
    forget_cheapest(seen, |seen| seen.quickest);
    observations
}

fn is_sound(stage: &Stage) -> bool {
    stage.is_whole() && stage.caller != Some(Caller::Reader)
}

fn task_time(stages: &[&Stage]) -> Millis {
    stages.iter().map(|stage| stage.totals.task_time).sum()
}

/// If this run is a repeat that counts: the task time of the quickest run so far.
fn remember(seen: &mut BTreeMap<Fingerprint, Seen>, candidate: &Candidate) -> Option<Millis> {
    let time = Some(task_time(&candidate.stages)).filter(|&time| time >= LEAST_WORK)?;
    let last = candidate.stages.iter().max_by_key(|stage| stage.started())?;
    let first = Seen { runs: Count::ZERO, quickest: time, ended: Timestamp::default(), finding: None };
    let seen = seen.entry(candidate.fault.signature).or_insert(first);
    if candidate.is_guessed && last.started() < seen.ended {
        return None;
    }
    seen.runs += Count::ONE;
    seen.quickest = seen.quickest.min(time);
    seen.ended = last.started() + last.wall();
    (seen.runs >= candidate.fault.subject.terms().0).then_some(seen.quickest)
}

/// From the output down, so that the step to cache comes before what lies below it.
fn in_plan<'a>(work: &'a Work, plan: &'a Plan) -> Vec<Candidate<'a>> {
    let mut signatures = BTreeSet::new();
    let candidate = |node: &'a Node| {
        let rows = plan.rows_of(node).filter(|&rows| rows > Count::ZERO)?;
        // Within one query, Spark reuses what it can.
        let signature = Some(node.computation?.and(Fingerprint(rows.0)))
            .filter(|&signature| signatures.insert(signature))?;
        let stage = work.stages_running(node.index).find(|stage| is_sound(stage))?;
        let subtree = plan.subtree(node);
        let is_below =
            |stage: &&Stage| is_sound(stage) && stage.nodes.iter().any(|index| subtree.contains(index));
        // A projection or aggregation says little, so it is named after the rows that it works on.
        let is_plain = |below: &&Node| {
            matches!(
                below.operator,
                Operator::Other | Operator::Project { .. } | Operator::Filter { .. } | Operator::Aggregate(_)
            )
        };
        let named = plan.chain(node).find(|below| !is_plain(below)).unwrap_or(node);
        let subject = match node.scan() {
            Some(scan) if scan.format.is_text() || scan.format == Format::Jdbc => Subject::Input,
            Some(_) => Subject::ColumnarScan,
            None => Subject::Computation,
        };
        Some(Candidate {
            fault: Recomputation {
                signature,
                runs: Count::ZERO,
                rows,
                subject,
                code: Code::DataFrame,
                site: None,
            },
            place: Place::of_node(work, stage, Some(named)),
            name: Fingerprint::of_shape(&named.describe()),
            stages: work.stages.iter().filter(is_below).collect(),
            is_guessed: false,
        })
    };
    // What a cache is built from runs once, or else it is for `wasted-cache` to judge.
    let is_cached =
        |node: &Node| plan.above(node).any(|above| matches!(above.operator, Operator::CachedScan { .. }));
    plan.nodes
        .iter()
        .filter(|node| node.computation.is_some() && !is_cached(node))
        .filter_map(candidate)
        .collect()
}

/// Scans of the same rows and as many columns in several stages of one query, as a union of filters has them.
fn within_query(work: &Work, plan: &Plan, counted: &BTreeSet<StageKey>) -> Vec<Observation> {
    let mut alike: BTreeMap<_, Vec<(&Stage, &Node)>> = BTreeMap::new();
    for (node, scan) in plan.scans().filter(|(_, scan)| !scan.location.is_empty()) {
        let is_costly = |stage: &&Stage| {
            is_sound(stage) && stage.totals.task_time >= LEAST_WORK && !counted.contains(&stage.key)
        };
        let stage =
            work.stages_running(node.index).find(is_costly).filter(|stage| stage.lineage.caches.is_empty());
        if let Some(stage) = stage.filter(|stage| stage.totals.input_records > Count::ZERO) {
            let scans = alike.entry((&scan.location, scan.columns, stage.totals.input_records)).or_default();
            scans.extend(scans.iter().all(|(other, _)| other.key != stage.key).then_some((stage, node)));
        }
    }
    let observe = |((location, _, rows), scans): ((&Masked, _, _), Vec<(&Stage, &Node)>)| {
        let quickest = scans.iter().map(|(stage, _)| stage.totals.task_time).min()?;
        let (subject, runs, (first, node)) = (Subject::Input, Count::of(scans.len()), scans[0]);
        let fault = Recomputation {
            signature: Fingerprint::default(),
            runs,
            rows,
            subject,
            code: Code::OneQuery,
            site: None,
        };
        let claims = scans[1..]
            .iter()
            .map(|(stage, _)| Claim::of_task_time(stage, quickest.times(subject.terms().1), 1.0));
        let table = Identity::Named(Fingerprint::of_shape(location));
        let observation =
            Observation::new(fault, Place::of_node(work, first, Some(node))).identified_by(table);
        (runs >= FEWEST_BRANCHES).then(|| observation.in_round(Round::Repeated).claiming(claims))
    };
    alike.into_iter().filter_map(observe).collect()
}

fn in_rdds<'a>(work: &'a Work, stage: &'a Stage) -> Vec<Candidate<'a>> {
    let (lineage, totals) = (&stage.lineage, &stage.totals);
    let is_partial = stage.partitions() < lineage.partitions;
    if lineage.reads_a_cache() || is_partial || totals.task_time < LEAST_WORK {
        return Vec::new();
    }
    let place = Place::of_stage(work, stage);
    let code = if stage.caller == Some(Caller::MachineLearning) { Code::MachineLearning } else { Code::Rdd };
    let candidate = |signature, subject, site: Option<&Masked>, is_guessed| Candidate {
        fault: Recomputation {
            signature,
            runs: Count::ZERO,
            rows: totals.input_records,
            subject,
            code,
            site: site.cloned(),
        },
        name: Fingerprint::of_shape(lineage.source.as_ref().or(site).unwrap_or(&stage.name)),
        place: place.clone(),
        stages: vec![stage],
        is_guessed,
    };
    // A query's own RDDs are new each time, except when it samples them for a sort.
    let rdds = lineage.computed.iter().filter(|rdd| !work.is_sql() || rdd.site.is_some());
    let mut candidates: Vec<_> = rdds
        .map(|rdd| {
            let subject = match (rdd.is_shuffle_read, totals.reads_shuffle()) {
                (true, _) => Subject::Shuffle,
                (false, true) => Subject::Computation,
                (false, false) => Subject::Input,
            };
            candidate(Fingerprint::of(&format!("RDD {}", rdd.id)), subject, rdd.site.as_ref(), false)
        })
        .collect();
    // MLlib makes a new RDD of a DataFrame each time, so there only the sizes show the repeat.
    if let Some(kind) = lineage.input_kind.filter(|_| !work.is_sql() && totals.input_records > Count::ZERO) {
        let magnitude = (totals.input_bytes.as_f64().max(1.0).ln() * 4.0).round() as u64;
        let sizes = [totals.input_records.0, stage.partitions().0, magnitude].map(Fingerprint);
        let signature = sizes
            .into_iter()
            .fold(kind.with(lineage.source.as_deref().unwrap_or_default()), Fingerprint::and);
        candidates.push(candidate(signature, Subject::Input, None, true));
    }
    candidates
}

impl Recomputation {
    pub fn is_only_a_read(&self) -> bool {
        self.subject != Subject::Computation
    }
}

impl Explain for Recomputation {
    fn what(&self) -> String {
        let times = self.runs;
        match (self.code, self.subject) {
            (Code::OneQuery, _) => format!("the query read the same {} {times} times", self.rows.noun("row")),
            (Code::DataFrame, _) => format!("the same {} were computed {times} times", self.rows.noun("row")),
            (_, Subject::Input) if self.rows > Count::ZERO => {
                format!("the same input ({}) was read and computed {times} times", self.rows.noun("record"))
            }
            (_, Subject::Input) => format!("the same RDD was computed {times} times"),
            _ => format!("the same shuffle was read and its result computed {times} times"),
        }
    }

    fn fix(&self) -> String {
        match (self.code, &self.site) {
            (Code::OneQuery, _) => "Read the table once: turn the subqueries or the branches of the union into one aggregation with conditions (CASE WHEN, or FILTER).".to_owned(),
            (Code::DataFrame, _) => "Call cache() on the DataFrame before its first action and unpersist() after its last, or compute the results in one pass. Drop any count() that only feeds a log line.".to_owned(),
            (Code::MachineLearning, _) => "Call cache() on the DataFrame that goes into fit(), after its costly steps. Each fit() and each stage of a Pipeline reads it again.".to_owned(),
            (Code::Rdd, Some(site)) => format!("Call cache() on the last RDD that the actions share ('{site}' or a step after it), or compute the results in one pass."),
            (Code::Rdd, None) => "Call cache() on the last RDD that the actions share, or compute the results in one pass.".to_owned(),
        }
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["runs": self.runs]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }

    fn tells_its_count(&self) -> bool {
        true
    }

    fn conclude(&mut self, memory: &Memory) -> Option<f64> {
        self.runs = memory
            .computations
            .0
            .get(&self.signature)
            .map_or(self.runs.max(self.subject.terms().0), |seen| seen.runs);
        Some(1.0)
    }
}
