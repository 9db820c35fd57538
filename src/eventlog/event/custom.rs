//! Events that a job posts on the listener bus itself.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::text::{Masked, mask};

const MAX_FIELDS: usize = 32;

/// Packages of Spark and its vendors. Users' events often sit in `org.apache.spark` itself, since
/// the listener bus is private to it.
const PLATFORM_PACKAGES: [&str; 10] = [
    "org.apache.spark.scheduler.SparkListener",
    "org.apache.spark.sql.catalyst.",
    "org.apache.spark.sql.connect.",
    "org.apache.spark.sql.execution.",
    "org.apache.spark.sql.hive.",
    "org.apache.spark.ml.",
    "org.apache.spark.streaming.",
    "com.databricks.",
    "com.amazon.",
    "com.google.cloud.",
];

#[derive(Debug, Default, PartialEq)]
pub struct CustomEvent {
    pub class: Masked,
    /// Only numbers are kept, by dotted path, since other fields may hold anything.
    pub numbers: BTreeMap<Masked, f64>,
}

impl CustomEvent {
    pub(super) fn is_custom(class: &str) -> bool {
        !PLATFORM_PACKAGES.iter().any(|package| class.starts_with(package))
    }

    pub(super) fn decode(class: &str, json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<IgnoredAny>(json)?;
        let mut numbers = BTreeMap::new();
        // An event that is too deep for a `Value` is still counted.
        collect_numbers(&[], &serde_json::from_str(json).unwrap_or_default(), &mut numbers);
        Ok(Self { class: mask::name(class), numbers })
    }
}

/// A column that was given no name is called after its expression, literals included.
pub(super) fn field_name(key: &str) -> Masked {
    mask::identifier(key).unwrap_or(mask::MASK.into())
}

pub(super) fn collect_numbers(path: &[Masked], value: &Value, numbers: &mut BTreeMap<Masked, f64>) {
    if let Some(number) = value.as_f64().filter(|_| numbers.len() < MAX_FIELDS) {
        numbers.insert(Masked::join(path, "."), number);
    }
    for (key, value) in value.as_object().into_iter().flatten() {
        collect_numbers(&[path, &[field_name(key)]].concat(), value, numbers);
    }
}
