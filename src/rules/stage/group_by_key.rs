use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use crate::model::Stage;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::text::Masked;
use crate::units::{Bytes, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("group-by-key"),
    title: "uncombined shuffle",
    severities: &[Severity::Warning],
    fires_when: |_| format!("groupByKey() shuffles {LEAST_SHUFFLED} of records, of which under a fifth comes out"),
    explanation: "\
`groupByKey()` and `groupBy()` on an RDD send every record across the network, and hold each key's records in one \
list. Here the next stage reduced them to little, so they could have been combined before the shuffle.

A grouping whose output is about as large as its input needs its records, and is left alone.

The cost is most of the stage that reads the groups, and a third of the stage that ships them.",
    example: Example { before: "pairs.groupByKey().mapValues(sum)", after: "pairs.reduceByKey(operator.add)" },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

/// PySpark ships each key's records as one list, which compresses many times over.
const LEAST_SHUFFLED: Bytes = Bytes(512 << 10);
const LARGEST_OUTPUT_SHARE: f64 = 0.2;
const SHARE_OF_WRITER: f64 = 1.0 / 3.0;
const SHARE_OF_READER: f64 = 0.8;
const SHORTEST: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupByKey {
    call: Masked,
    shuffled: Bytes,
    output: Bytes,
}

fn check(at: StageCheck) -> Option<Observation> {
    let call = at.stage.lineage.grouping.as_ref().filter(|_| at.stage.is_whole())?;
    // PySpark's call shows in the stage that writes the shuffle, and Scala's in the one that reads it.
    let (writers, readers): (Vec<&Stage>, Vec<&Stage>) =
        if at.stage.lineage.has_python && at.stage.name == *call {
            (vec![at.stage], at.work.readers_of(at.stage).collect())
        } else {
            (
                at.work.stages.iter().filter(|stage| at.stage.parents.contains(&stage.key.id)).collect(),
                vec![at.stage],
            )
        };
    let shuffled: Bytes = writers.iter().map(|stage| stage.totals.shuffle_write_bytes).sum();
    let passed_on = |stage: &&Stage| {
        stage.totals.output_bytes + stage.totals.shuffle_write_bytes + stage.totals.result_bytes
    };
    let output: Bytes = readers.iter().map(passed_on).sum();
    // What a stage caches is output too, of a size that the log does not give.
    let keeps_groups =
        readers.iter().any(|stage| stage.lineage.caches.iter().any(|cache| cache.is_built_here));
    if readers.is_empty()
        || keeps_groups
        || shuffled < LEAST_SHUFFLED
        || output / shuffled > LARGEST_OUTPUT_SHARE
    {
        return None;
    }
    let of_writers = writers.iter().map(|stage| Claim::of_stage(stage, SHARE_OF_WRITER));
    let of_readers = readers.iter().map(|stage| Claim::of_stage(stage, SHARE_OF_READER));
    let fault = GroupByKey { call: call.clone(), shuffled, output };
    Some(at.found(fault).identified_by(Identity::Action).claiming(of_writers.chain(of_readers)))
}

impl Explain for GroupByKey {
    fn what(&self) -> String {
        format!("'{}' shuffled every record, {}, to produce {}", self.call, self.shuffled, self.output)
    }

    fn fix(&self) -> String {
        "Use reduceByKey() or aggregateByKey(), which combine each key's records before the shuffle."
            .to_owned()
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["shuffle_write_bytes": self.shuffled, "output_bytes": self.output]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
