//! The settings that an application or query ran with, masked.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::text::{NAME_LIMIT, mask, one_line, scrub, shorten};

const MAX_SETTINGS: usize = 2000;
const MAX_LEAKS: usize = 50;
const DATABRICKS_TAGS: &str = "spark.databricks.clusterUsageTags.clusterAllTags";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub values: BTreeMap<String, String>,
    /// The keys of credentials that stand in the log in clear.
    pub leaks: BTreeSet<String>,
}

impl Settings {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// A tag of the Databricks cluster.
    pub fn databricks_tag(&self, name: &str) -> Option<&str> {
        self.get(&format!("{DATABRICKS_TAGS}.{name}"))
    }

    pub(super) fn set(&mut self, key: &str, value: &str) {
        #[derive(Deserialize)]
        struct Tag {
            key: String,
            value: String,
        }
        if key == DATABRICKS_TAGS {
            // One long JSON list, which would be cut short as a single value.
            for tag in serde_json::from_str::<Vec<Tag>>(value).unwrap_or_default() {
                self.set(&format!("{key}.{}", tag.key), &tag.value);
            }
            return;
        }
        if mask::is_leak(key, value) {
            self.add_leaks([key.to_owned()]);
        }
        let own_options;
        let value = if key.ends_with("extraJavaOptions") {
            own_options = without_sparks_options(value);
            &own_options
        } else {
            value
        };
        let is_harmless = matches!(value, "true" | "false" | "");
        let value = if mask::may_be_secret(key) && !is_harmless {
            mask::MASK.into()
        } else {
            scrub(value, NAME_LIMIT)
        };
        if self.values.len() < MAX_SETTINGS {
            self.values.insert(clean_key(key), value);
        }
    }

    pub(super) fn add_leaks(&mut self, keys: impl IntoIterator<Item = String>) {
        let room = MAX_LEAKS.saturating_sub(self.leaks.len());
        self.leaks.extend(keys.into_iter().take(room).map(|key| clean_key(&key)));
    }
}

/// Spark puts a kilobyte of its own JVM options before the user's.
fn without_sparks_options(options: &str) -> String {
    const SPARKS: [&str; 7] = [
        "--add-",
        "--sun-misc",
        "--enable-native",
        "-Dio.netty.",
        "-Djava.net.prefer",
        "-Djdk.reflect.",
        "-XX:+IgnoreUnrecognized",
    ];
    let is_users = |option: &&str| !SPARKS.iter().any(|prefix| option.starts_with(prefix));
    options.split(' ').filter(is_users).collect::<Vec<_>>().join(" ")
}

fn clean_key(key: &str) -> String {
    shorten(&one_line(key), NAME_LIMIT)
}
