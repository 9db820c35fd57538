//! The numbers that users can tune. Each is a flag, an `IGNIS_*` variable and a key of `ignis.toml`.

use serde::{Deserialize, Deserializer, de};

fn within(value: f64, least: f64, most: f64) -> Result<f64, String> {
    match value {
        _ if (least..=most).contains(&value) => Ok(value),
        _ if most == 1.0 => Err(format!("{value} is not a fraction from 0 to 1 (write 20% as 0.2)")),
        _ => Err(format!("{value} is not a number of {least} or more")),
    }
}

macro_rules! thresholds {
    ($(#[doc = $doc:literal] $name:ident, $variable:literal, $default:literal, $least:literal ..= $most:literal;)*) => {
        #[derive(Clone, Debug)]
        pub struct Thresholds {
            $(#[doc = $doc] pub $name: f64,)*
        }

        impl Default for Thresholds {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        /// The thresholds that one layer of settings names.
        #[derive(Clone, Debug, Default, Deserialize, clap::Args)]
        #[serde(default, deny_unknown_fields)]
        #[command(next_help_heading = "Thresholds")]
        pub struct ThresholdChanges {
            $(
                #[arg(long, env = $variable, hide_env = true, value_name = "N", value_parser = $name::parse)]
                #[arg(help = concat!($doc, " [default: ", $default, "]").trim_start())]
                #[serde(deserialize_with = "checked")]
                $name: Option<$name::Checked>,
            )*
        }

        impl Thresholds {
            pub fn with(self, changes: &ThresholdChanges) -> Self {
                Self { $($name: changes.$name.map_or(self.$name, |checked| checked.0),)* }
            }

            /// Each threshold's key, value and meaning.
            pub fn entries(&self) -> Vec<(&'static str, f64, &'static str)> {
                vec![$((stringify!($name), self.$name, $doc.trim_start()),)*]
            }
        }

        $(mod $name {
            #[derive(Clone, Copy, Debug)]
            pub struct Checked(pub f64);

            impl TryFrom<f64> for Checked {
                type Error = String;
                fn try_from(value: f64) -> Result<Self, String> {
                    super::within(value, $least, $most).map(Self)
                }
            }

            pub fn parse(text: &str) -> Result<Checked, String> {
                text.parse::<f64>().map_err(|_| "expected a number".to_owned())?.try_into()
            }
        })*
    };
}

fn checked<'de, D: Deserializer<'de>, T: TryFrom<f64, Error = String>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::try_from(f64::deserialize(deserializer)?).map(Some).map_err(de::Error::custom)
}

thresholds! {
    /// Longest task over the median, for data-skew and straggler
    skew_ratio, "IGNIS_SKEW_RATIO", 5.0, 1.0..=1e18;
    /// GiB of shuffle that one stage writes, for shuffle-size
    shuffle_gb, "IGNIS_SHUFFLE_GB", 1.0, 0.0..=1e18;
    /// MiB of memory spill without disk spill, for spill
    spill_memory_mb, "IGNIS_SPILL_MEMORY_MB", 500.0, 0.0..=1e18;
    /// Fewest shuffle partitions for each core, for partition-count
    min_tasks_per_core, "IGNIS_MIN_TASKS_PER_CORE", 2.0, 0.0..=1e18;
    /// Most shuffle partitions, for partition-count
    max_partitions, "IGNIS_MAX_PARTITIONS", 10000.0, 1.0..=1e18;
    /// Fraction of a stage's attempts that failed, for failed-tasks
    failure_rate, "IGNIS_FAILURE_RATE", 0.1, 0.0..=1.0;
    /// Fraction of a stage's attempts that were speculative, for failed-tasks
    speculation_rate, "IGNIS_SPECULATION_RATE", 0.25, 0.0..=1.0;
    /// Fraction of run time in garbage collection, for gc-pressure
    gc_ratio, "IGNIS_GC_RATIO", 0.1, 0.0..=1.0;
    /// Fraction of run time waiting for shuffle data, for shuffle-wait
    fetch_wait_ratio, "IGNIS_FETCH_WAIT_RATIO", 0.25, 0.0..=1.0;
    /// Seconds that a streaming query may make no progress, for stream-stalled
    stall_seconds, "IGNIS_STALL_SECONDS", 300.0, 1.0..=1e18;
    /// Run time over the job's usual, for regression
    regression_ratio, "IGNIS_REGRESSION_RATIO", 1.5, 1.0..=1e18;
    /// A finding is minor if it costs less than this fraction of the run...
    minor_share, "IGNIS_MINOR_SHARE", 0.05, 0.0..=1.0;
    /// ...and less than this many seconds
    minor_seconds, "IGNIS_MINOR_SECONDS", 60.0, 0.0..=1e18;
}
