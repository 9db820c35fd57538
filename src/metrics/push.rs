//! Hands the metrics of a cron pass to a Pushgateway.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use url::Url;

use crate::http;
use crate::secret::Secret;

/// Replaces the whole group, so that series which have gone do not stay behind. `group` keeps
/// apart cron jobs with different sources, unless the address names a group itself.
pub fn push(gateway: &Secret, group: &str, metrics: String) -> anyhow::Result<()> {
    let mut url = Url::parse(&gateway.reveal()?)
        .ok()
        .filter(Url::has_host)
        .context("the Pushgateway's address must start with http:// or https://")?;
    if !url.path().contains("/metrics/job") {
        url.set_path(&format!("{}/metrics/job/ignis/instance/{group}", url.path().trim_end_matches('/')));
    }
    let client = http::client(Duration::from_secs(30), None)?.build()?;
    let request = client.put(url).header(reqwest::header::CONTENT_TYPE, super::CONTENT_TYPE).body(metrics);
    let response = request
        .send()
        .map_err(|error| anyhow!("cannot reach the Pushgateway: {}", http::explain(&error.without_url())))?;
    ensure!(response.status().is_success(), "the Pushgateway answered {}", response.status());
    Ok(())
}
