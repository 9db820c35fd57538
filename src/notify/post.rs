//! Posting JSON to an address that is itself a secret.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use serde::Deserialize;
use url::Url;

use super::SendError;
use super::channel::Refusal;
use crate::http;
use crate::secret::Secret;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookSettings {
    pub url: Secret,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    pub ca_file: Option<PathBuf>,
}

impl HookSettings {
    pub fn at(url: Secret) -> Self {
        Self { url, headers: BTreeMap::new(), ca_file: None }
    }
}

pub struct Hook {
    settings: HookSettings,
    client: reqwest::blocking::Client,
}

fn refused(reason: impl ToString, kind: Refusal) -> SendError {
    SendError { reason: reason.to_string(), kind }
}

fn unreachable(error: reqwest::Error) -> SendError {
    refused(http::explain(&error.without_url()), Refusal::ForNow(None))
}

impl Hook {
    pub fn new(settings: &HookSettings) -> anyhow::Result<Self> {
        let hook = Self {
            settings: settings.clone(),
            client: http::client(TIMEOUT, settings.ca_file.as_deref())?.build()?,
        };
        hook.url()?;
        Ok(hook)
    }

    fn url(&self) -> anyhow::Result<Url> {
        let url = Url::parse(self.settings.url.reveal()?.trim())
            .map_err(|_| anyhow::anyhow!("the webhook's address is not a URL"))?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "a webhook's address starts with https:// or http://"
        );
        Ok(url)
    }

    pub fn post(&self, body: &serde_json::Value) -> Result<(), SendError> {
        let url = self.url().map_err(|error| refused(error, Refusal::OfChannel))?;
        let mut request = self.client.post(url.clone()).json(body);
        for (name, value) in &self.settings.headers {
            request =
                request.header(name, value.reveal().map_err(|error| refused(error, Refusal::OfChannel))?);
        }
        let response = request.send().map_err(unreachable)?;
        let status = response.status();
        let kind = match status.as_u16() {
            200..300 => return Ok(()),
            _ if http::is_transient(status) => Refusal::ForNow(http::retry_after(&response)),
            400 | 413 | 422 => Refusal::OfMessage,
            _ => Refusal::OfChannel,
        };
        let mut reply = String::new();
        // Slack explains itself in one word. A longer reply may echo the address.
        let is_token = response.take(64).read_to_string(&mut reply).is_ok()
            && reply.trim().bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            && !url.as_str().contains(reply.trim());
        Err(refused(
            format!(
                "the service answered {status}{}",
                if is_token { format!(" ({})", reply.trim()) } else { String::new() }
            ),
            kind,
        ))
    }

    /// Asks for the host's front page, since any request to the address itself might start a workflow.
    pub fn check(&self) -> Result<(), SendError> {
        let url = self.url().map_err(|error| refused(error, Refusal::OfChannel))?;
        self.client.head(url.origin().ascii_serialization()).send().map(drop).map_err(unreachable)
    }
}
