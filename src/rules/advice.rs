//! Settings to advise, given those that the stage really ran with.

use super::{Finding, Setting};
use crate::application::{Application, Stage};
use crate::units::{Bytes, Count};

pub const ADAPTIVE: &str = "spark.sql.adaptive.enabled";
pub const ADVISORY_SIZE: &str = "spark.sql.adaptive.advisoryPartitionSizeInBytes";
pub const BROADCAST_THRESHOLD: &str = "spark.sql.autoBroadcastJoinThreshold";
pub const EXECUTOR_MEMORY: &str = "spark.executor.memory";
pub const MAX_RESULT_SIZE: &str = "spark.driver.maxResultSize";
pub const SHUFFLE_PARTITIONS: &str = "spark.sql.shuffle.partitions";
pub const SPLIT_SIZE: &str = "spark.sql.files.maxPartitionBytes";

/// The settings in force for a stage, or for the application.
#[derive(Clone, Copy)]
pub struct InForce<'a> {
    app: &'a Application,
    stage: Option<&'a Stage>,
}

impl<'a> InForce<'a> {
    pub fn of(app: &'a Application, stage: impl Into<Option<&'a Stage>>) -> Self {
        Self { app, stage: stage.into() }
    }

    pub fn get(self, key: &str) -> Option<&'a str> {
        self.app.setting(self.stage, key)
    }

    pub fn flag(self, key: &str, default: bool) -> bool {
        self.get(key).map_or(default, |value| value.trim().eq_ignore_ascii_case("true"))
    }

    /// A value that is no size, such as -1, counts as zero.
    pub fn size(self, key: &str, default: Bytes) -> Bytes {
        let unit = if key.contains(".memory") { Bytes::mib(1) } else { Bytes(1) };
        self.get(key).map_or(default, |value| Bytes::parse(value, unit).unwrap_or_default())
    }

    /// A log that does not give its version is taken for a recent one.
    pub fn is_at_least(self, major: u32, minor: u32) -> bool {
        self.app.spark_release().is_none_or(|release| release >= (major, minor))
    }

    pub fn is_adaptive(self) -> bool {
        self.is_at_least(3, 0) && self.flag(ADAPTIVE, self.is_at_least(3, 2) || self.app.is_databricks)
    }

    pub fn is_local(self) -> bool {
        self.get("spark.master").is_some_and(|master| master == "local" || master.starts_with("local["))
    }

    /// The setting that sizes the heap which tasks run in, and that size.
    pub fn heap(self) -> (&'static str, Bytes) {
        let key = if self.is_local() { "spark.driver.memory" } else { EXECUTOR_MEMORY };
        (key, self.size(key, Bytes::gib(1)))
    }

    /// Nothing, if the value is already set.
    pub fn set(self, key: &str, value: impl ToString) -> Option<Setting> {
        let value = value.to_string();
        (self.get(key) != Some(&value)).then(|| Setting { key: key.to_owned(), value, is_upper_bound: false })
    }

    pub fn lower(self, key: &str, value: impl ToString) -> Option<Setting> {
        self.set(key, value).map(|setting| Setting { is_upper_bound: true, ..setting })
    }

    /// Nothing, if the size is already that large.
    pub fn raise_size(self, key: &str, default: Bytes, size: Bytes) -> Option<Setting> {
        self.set(key, size.as_setting()).filter(|_| self.size(key, default) < size)
    }

    pub fn more_heap(self) -> Option<Setting> {
        let (key, heap) = self.heap();
        self.set(key, heap.times(2.0).as_setting())
    }

    pub fn enable_adaptive(self) -> Option<Setting> {
        self.set(ADAPTIVE, true).filter(|_| self.is_at_least(3, 0) && !self.is_adaptive())
    }

    pub fn broadcast_up_to(self, size: Bytes) -> Option<Setting> {
        self.raise_size(BROADCAST_THRESHOLD, Bytes::mib(10), size.times(1.5).max(Bytes::mib(10)))
    }

    /// How to give a shuffle-reading stage `wanted` partitions: words, and settings if any help.
    pub fn partitions(self, stage: &Stage, wanted: Count) -> (String, Vec<Setting>) {
        let exchange_is =
            |kind: &str| self.app.exchanges_into(stage).any(|exchange| exchange.detail.contains(kind));
        let configured =
            Count(self.get(SHUFFLE_PARTITIONS).and_then(|count| count.parse().ok()).unwrap_or(200));
        let is_coalesced = super::stage::is_coalesced(self.app, stage);
        let words = if stage.query.is_none() {
            format!(
                "Pass numPartitions={} to the operation that shuffles, or call repartition({0}) before it",
                wanted.0
            )
        } else if exchange_is("SinglePartition") {
            "All rows go to one partition: give the window a partitionBy, or drop the repartition(1) or global limit".to_owned()
        } else if exchange_is("REPARTITION_BY_NUM") || (stage.partitions() < configured && !is_coalesced) {
            format!("Change the number in the job's repartition() or coalesce() to {}", wanted.0)
        } else if stage.is_micro_batch
            && self.app.streams.iter().any(|stream| !stream.state_operators.is_empty())
        {
            format!(
                "A stateful query keeps the partitions of its checkpoint: start a new one with {SHUFFLE_PARTITIONS}={}",
                wanted.0
            )
        } else {
            let count = match wanted > stage.partitions() {
                true => self.set(SHUFFLE_PARTITIONS, wanted.0).filter(|_| wanted > configured),
                false => self.lower(SHUFFLE_PARTITIONS, wanted.0),
            };
            let each =
                stage.totals.shuffle_read_bytes.per(wanted).min(self.size(ADVISORY_SIZE, Bytes::mib(64)));
            // Adaptive execution would merge the new partitions again.
            let size = self.lower(ADVISORY_SIZE, each.as_setting()).filter(|_| {
                self.is_adaptive()
                    && self.flag("spark.sql.adaptive.coalescePartitions.enabled", true)
                    && wanted > stage.partitions()
                    && each < Bytes::mib(64)
            });
            let direction = if wanted > stage.partitions() { "more" } else { "fewer" };
            return (
                format!("Use {direction} shuffle partitions ({SHUFFLE_PARTITIONS})"),
                count.into_iter().chain(size).collect(),
            );
        };
        (words, Vec::new())
    }
}

/// Gives each setting one value across a report. The dearest finding decides the direction, and
/// the value that satisfies all findings of that direction is used.
pub fn reconcile(findings: &mut [Finding]) {
    let magnitude = |setting: &Setting| Bytes::parse(&setting.value, Bytes(1));
    let mut agreed: Vec<Setting> = Vec::new();
    for setting in findings.iter().flat_map(|finding| &finding.details.settings) {
        match agreed.iter_mut().find(|known| known.key == setting.key) {
            None => agreed.push(setting.clone()),
            Some(known) if known.is_upper_bound != setting.is_upper_bound => {}
            Some(known) if (magnitude(setting) > magnitude(known)) != known.is_upper_bound => {
                *known = setting.clone()
            }
            Some(_) => {}
        }
    }
    for finding in findings {
        for wanted in std::mem::take(&mut finding.details.settings) {
            match agreed
                .iter()
                .find(|known| known.key == wanted.key && known.is_upper_bound == wanted.is_upper_bound)
            {
                Some(known) => finding.details.settings.push(known.clone()),
                None => {
                    finding.recommendation += &format!(
                        " Change {} for this query alone, since a dearer finding needs the opposite.",
                        wanted.key
                    );
                }
            }
        }
    }
}
