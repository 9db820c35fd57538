//! Where `serve` listens, and who may see its pages.

use std::net::SocketAddr;
use std::time::Duration;

use serde::Deserialize;

use crate::secret::Secret;
use crate::web::Access;

/// The `[serve]` table of `ignis.toml`.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// The address to listen on [default: 127.0.0.1:9918]
    #[arg(long, env = "IGNIS_LISTEN", value_name = "ADDR")]
    pub listen: Option<String>,
    /// The time between the starts of two passes [default: 1m]
    #[arg(long, env = "IGNIS_INTERVAL", value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub interval: Option<Duration>,
    /// The password for pages and the API, with any user name; prefer the variable
    #[arg(long, env = "IGNIS_WEB_PASSWORD", hide_env_values = true, value_name = "TEXT")]
    web_password: Option<Secret>,
    /// A bearer token for pages and the API; prefer the variable
    #[arg(long, env = "IGNIS_WEB_TOKEN", hide_env_values = true, value_name = "TEXT")]
    web_token: Option<Secret>,
    /// Show pages and the API beyond loopback without a password
    #[arg(long, env = "IGNIS_OPEN_PAGES", value_parser = clap::builder::FalseyValueParser::new())]
    open_pages: bool,
}

/// `:9918` means every address, as it does for Prometheus's exporters.
pub fn listen_address(given: Option<&str>, file: &ServeSettings) -> String {
    let address = given.or(file.listen.as_deref()).unwrap_or("127.0.0.1:9918");
    if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() }
}

impl ServeSettings {
    pub fn access(
        &self,
        file: &Self,
        address: SocketAddr,
        external_url: Option<&url::Url>,
    ) -> anyhow::Result<Access> {
        let secrets = [
            self.web_password.as_ref().or(file.web_password.as_ref()),
            self.web_token.as_ref().or(file.web_token.as_ref()),
        ];
        let secrets: Vec<Secret> = secrets.into_iter().flatten().cloned().collect();
        secrets.iter().try_for_each(|secret| secret.reveal().map(drop))?;
        Ok(if !secrets.is_empty() {
            Access::Login(secrets)
        } else if self.open_pages || file.open_pages {
            Access::Open
        } else if address.ip().is_loopback() {
            Access::Loopback { external_host: external_url.and_then(url::Url::host_str).map(str::to_owned) }
        } else {
            tracing::warn!(
                "pages and the API are off beyond loopback; set IGNIS_WEB_PASSWORD or pass --open-pages"
            );
            Access::Closed
        })
    }
}
