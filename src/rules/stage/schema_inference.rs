use serde::{Deserialize, Serialize};

use super::lacks_tasks;
use crate::rules::{
    Check, Claim, Example, Explain, Identity, Measure, Observation, Rule, RuleId, Severity, StageCheck,
    Worth, evidence,
};
use crate::spark::code::Caller;
use crate::units::{Bytes, Count, Millis};

pub static RULE: Rule = Rule {
    id: RuleId::new("schema-inference"),
    title: "schema inference",
    severities: &[Severity::Warning],
    fires_when: |_| format!("reading files only to work out their schema takes {SHORTEST}"),
    explanation: "\
`spark.read` went through the files once just to guess their columns' types, and the query then read them again. \
JSON does that unless it is given a schema, and CSV does with `inferSchema`. With `mergeSchema`, the footer of every \
Parquet or ORC file is read.

A guessed schema also changes with the data, which breaks jobs later.

The cost is the whole of that first pass.",
    example: Example {
        before: "spark.read.csv(path, header=True, inferSchema=True)",
        after: "spark.read.csv(path, header=True, schema=\"id BIGINT, total DOUBLE, day DATE\")",
    },
    checks: &[Check::Stage(check)],
    lacks: lacks_tasks,
};

const LEAST_READ: Bytes = Bytes::mib(1);
const SHORTEST: Millis = Millis::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SchemaInference {
    rows: Count,
    bytes: Bytes,
}

fn check(at: StageCheck) -> Option<Observation> {
    let (stage, totals) = (at.stage, &at.stage.totals);
    // Without `mergeSchema`, one task reads one footer.
    let reads_much = totals.input_bytes >= LEAST_READ
        || totals.input_records > Count::ONE
        || stage.partitions() > Count::ONE;
    if stage.caller != Some(Caller::Reader) || at.work.is_sql() || at.work.is_listing || !reads_much {
        return None;
    }
    let fault = SchemaInference { rows: totals.input_records, bytes: totals.input_bytes };
    Some(at.found(fault).identified_by(Identity::Run).claiming([Claim::of_stage(stage, 1.0)]))
}

impl Explain for SchemaInference {
    fn what(&self) -> String {
        match self.rows {
            Count::ZERO => "read the footer of every file to merge their schemas".to_owned(),
            _ => format!("read {} of files only to infer their schema", self.bytes),
        }
    }

    fn fix(&self) -> String {
        let option = if self.rows == Count::ZERO { "mergeSchema" } else { "inferSchema" };
        format!(
            "Pass the schema to the reader with schema(), and drop any {option} option. df.schema.simpleString() prints the one that was found."
        )
    }

    fn evidence(&self) -> Vec<Measure> {
        evidence!["input_bytes": self.bytes]
    }

    fn worth(&self) -> Worth {
        Worth::InSum(SHORTEST)
    }
}
