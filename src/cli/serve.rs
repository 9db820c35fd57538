//! `ignis serve`

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::Deserialize;
use tokio::net::TcpListener;

use super::polling::{Polling, PollingArgs, account};
use super::{Config, Exit};
use crate::history::{History, PassLock};
use crate::poller::Redo;
use crate::secret::Secret;
use crate::text::one_line;
use crate::units::Count;
use crate::web::{self, Access, Site, SourceName};

/// How long a stopping service waits for the logs being read. What is cut short is read again later.
const GRACE: Duration = Duration::from_secs(3);
/// Pages are made on these threads, and more would only take more memory.
const PAGE_THREADS: usize = 2;
/// The allocator's default keeps freed memory for a second, so the peaks of passes and pages add up.
const FREED_MEMORY_MILLIS: std::ffi::c_long = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    serve: ServeSettings,
    #[command(flatten)]
    polling: PollingArgs,
}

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
    interval: Option<Duration>,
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
pub fn listen_address(given: Option<&str>, config: &Config) -> String {
    let address = given.or(config.serve.listen.as_deref()).unwrap_or("127.0.0.1:9918");
    if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() }
}

impl ServeSettings {
    fn access(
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

pub fn run(args: Args, config: &Config) -> anyhow::Result<Exit> {
    let external_url = config.external_url(args.polling.external_url.as_deref())?;
    let interval = args.serve.interval.or(config.serve.interval).unwrap_or(Duration::from_mins(1));
    ensure!(!interval.is_zero(), "the interval must be longer than zero");
    let mut polling = Polling::new(args.polling, config)?;
    polling.poller.settings.budget.get_or_insert(Duration::from_mins(1));
    let history = History::open(&polling.state_file)?;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, FREED_MEMORY_MILLIS);

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(PAGE_THREADS)
        .build()?;
    let termination = runtime.block_on(async { termination() })?;
    let listen = listen_address(args.serve.listen.as_deref(), config);
    let listener =
        runtime.block_on(TcpListener::bind(&listen)).with_context(|| format!("cannot listen on {listen}"))?;
    let address = listener.local_addr()?;
    let feeds = polling.poller.feeds.iter();
    let site = Arc::new(Site {
        state_file: polling.state_file.clone(),
        sources: feeds
            .map(|feed| SourceName {
                name: feed.name.clone(),
                address: feed.source.address().to_owned(),
                cluster: feed.cluster.clone(),
            })
            .collect(),
        channels: polling.channel_names().into_iter().map(str::to_owned).collect(),
        policy: polling.poller.policy.clone(),
        access: args.serve.access(&config.serve, address, external_url.as_ref())?,
        metrics: bytes::Bytes::from(polling.metrics(&history)?).into(),
        is_ready: false.into(),
    });
    let router = web::router(site.clone(), external_url.as_ref().map_or("", url::Url::path));
    tracing::info!("listening on http://{address}, with the state in {}", polling.state_file.display());

    let stop = Arc::new(AtomicBool::new(false));
    let (alive, mut ended) = tokio::sync::oneshot::channel::<()>();
    let passes = std::thread::spawn({
        let stop = stop.clone();
        move || {
            let _alive = alive;
            poll_until(&stop, &polling, history, &site, interval);
        }
    });
    let served = runtime.block_on(async {
        tokio::select! {
            served = axum::serve(listener, router) => served.context("the server failed")?,
            _ = &mut ended => anyhow::bail!("the poller stopped"),
            () = termination => tracing::info!("stopping"),
        }
        stop.store(true, Ordering::Relaxed);
        passes.thread().unpark();
        drop(tokio::time::timeout(GRACE, ended).await);
        Ok(Exit::Done)
    });
    runtime.shutdown_background();
    served
}

/// The signals are caught from this call on, before anything waits for them.
fn termination() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}

fn poll_until(stop: &AtomicBool, polling: &Polling, history: History, site: &Site, interval: Duration) {
    let publish = || match polling.metrics(&history) {
        Ok(text) => *site.metrics.write().unwrap_or_else(PoisonError::into_inner) = text.into(),
        Err(error) => tracing::error!("cannot render the metrics: {error:#}"),
    };
    let mut redo = polling.redo;
    while !stop.load(Ordering::Relaxed) {
        let began = Instant::now();
        if let Err(error) = pass(polling, &history, &mut redo, stop, &publish) {
            tracing::error!("the pass failed: {error:#}");
        }
        publish();
        site.is_ready.store(true, Ordering::Relaxed);
        while let Some(rest) = interval.checked_sub(began.elapsed()).filter(|_| !stop.load(Ordering::Relaxed))
        {
            std::thread::park_timeout(rest);
        }
    }
}

fn pass(
    polling: &Polling,
    history: &History,
    redo: &mut Redo,
    stop: &AtomicBool,
    on_progress: &dyn Fn(),
) -> anyhow::Result<()> {
    let Some(_lock) = PassLock::take(&polling.state_file)? else {
        tracing::info!("another pass is under way, so this one is skipped");
        return Ok(());
    };
    for source in polling.poller.pass(history, std::mem::take(redo), stop, on_progress)?.sources {
        for (log, reason) in &source.failures {
            tracing::warn!("{}", one_line(&format!("{log}: {reason}")));
        }
        if let Some(error) = &source.status.error {
            tracing::error!("{}", one_line(&format!("{}: {error}", source.name)));
        } else if source.analyzed + source.updated + source.failed > Count::ZERO {
            tracing::info!("{}", account(&source));
        }
    }
    Ok(())
}
