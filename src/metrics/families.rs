//! Collects samples by metric, and writes them in Prometheus's text format.

use std::collections::BTreeMap;

use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

/// The name of a metric without its prefix, and its help. A name that ends in `_total` is a counter.
pub type Family = (&'static str, &'static str);

/// Holds text, not samples: those of thousands of jobs would take ten times the memory.
#[derive(Default)]
pub struct Families {
    by_name: BTreeMap<&'static str, prometheus::Result<String>>,
}

impl Families {
    /// Adds all samples of one metric, each with its values for `labels`.
    pub fn add<'a, const N: usize>(
        &mut self,
        (name, help): Family,
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([&'a str; N], f64)>,
    ) {
        let is_counter = name.ends_with("_total");
        // In order, and each set of labels once, since a repeat makes Prometheus refuse the scrape.
        let samples: BTreeMap<_, _> = samples.into_iter().collect();
        let metrics: Vec<Metric> = samples
            .into_iter()
            .map(|(values, value)| sample(labels.into_iter().zip(values), value, is_counter))
            .collect();
        if metrics.is_empty() {
            return;
        }
        let mut family = MetricFamily::default();
        family.set_name(format!("ignis_{name}"));
        family.set_help(help.to_owned());
        family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(metrics);
        self.by_name.insert(name, prometheus::TextEncoder::new().encode_to_string(&[family]));
    }

    pub fn encode(self) -> anyhow::Result<String> {
        Ok(self.by_name.into_values().collect::<Result<Vec<_>, _>>()?.concat())
    }
}

fn sample<'a, 'b>(labels: impl Iterator<Item = (&'a str, &'b str)>, value: f64, is_counter: bool) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(value.to_owned());
        pair
    };
    let mut metric = Metric::from_label(labels.map(pair).collect());
    if is_counter {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
    }
    metric
}
