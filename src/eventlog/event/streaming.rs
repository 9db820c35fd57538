//! Events about Structured Streaming queries.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::or_default;
use crate::text::{Masked, RawText};
use crate::units::{Bytes, Count, Millis, Timestamp};

/// A query started, is idle or terminated.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamNotice {
    pub id: RawText,
    pub run_id: RawText,
    pub name: Option<RawText>,
    #[serde(deserialize_with = "iso_time")]
    pub timestamp: Option<Timestamp>,
    pub exception: Option<RawText>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamProgress {
    pub id: RawText,
    pub run_id: RawText,
    pub name: Option<RawText>,
    #[serde(deserialize_with = "iso_time")]
    pub timestamp: Option<Timestamp>,
    pub batch_id: Count,
    pub batch_duration: Option<Millis>,
    pub duration_ms: BTreeMap<String, Millis>,
    pub event_time: BTreeMap<String, String>,
    pub state_operators: Vec<StateOperator>,
    pub sources: Vec<StreamSource>,
    observed_metrics: Value,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StateOperator {
    pub operator_name: RawText,
    pub num_rows_total: Count,
    pub num_rows_removed: Count,
    pub num_rows_dropped_by_watermark: Count,
    pub memory_used_bytes: Bytes,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamSource {
    pub num_input_rows: Count,
    end_offset: Value,
    latest_offset: Value,
    #[serde(deserialize_with = "or_default")]
    metrics: BTreeMap<String, Value>,
}

fn iso_time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Timestamp::parse_iso(RawText::deserialize(deserializer)?.expose()))
}

impl StreamSource {
    /// The offsets that wait to be read, summed over partitions, for sources like Kafka.
    pub fn lag(&self) -> Option<Count> {
        type Offsets = BTreeMap<String, BTreeMap<String, Count>>;
        let offsets = |logged: &Value| match logged {
            Value::String(json) => serde_json::from_str::<Offsets>(json).ok(),
            other => Offsets::deserialize(other).ok(),
        };
        let Some((read, latest)) = offsets(&self.end_offset).zip(offsets(&self.latest_offset)) else {
            return Count::deserialize(self.metrics.get("maxOffsetsBehindLatest")?).ok();
        };
        let behind = latest.iter().flat_map(|(topic, partitions)| {
            let read = read.get(topic);
            partitions.iter().filter_map(move |(partition, &newest)| Some(newest - *read?.get(partition)?))
        });
        Some(behind.sum())
    }
}

impl StreamProgress {
    pub fn duration(&self) -> Millis {
        self.batch_duration.or(self.duration_ms.get("triggerExecution").copied()).unwrap_or_default()
    }

    pub fn rows(&self) -> Count {
        self.sources.iter().map(|source| source.num_input_rows).sum()
    }

    /// The numbers that the query reports with `observe`, as `observation.column`.
    pub fn observed_numbers(&self) -> BTreeMap<Masked, f64> {
        let mut numbers = BTreeMap::new();
        for (observation, row) in self.observed_metrics.as_object().into_iter().flatten() {
            // Spark logs a row as its values and its schema, side by side.
            let columns = row.pointer("/schema/fields").and_then(Value::as_array);
            let row = match (columns, row.get("values").and_then(Value::as_array)) {
                (Some(columns), Some(values)) => {
                    let names = columns.iter().map(|column| column["name"].as_str().unwrap_or_default());
                    &names.zip(values.iter().cloned()).collect()
                }
                _ => row,
            };
            super::collect_numbers(&[super::field_name(observation)], row, &mut numbers);
        }
        numbers
    }
}
