//! The health of the sources and channels.

use serde::Serialize;

use crate::store::{Counter, FailedLog, SourceStatus, Store, Waiting};
use crate::units::{Count, Timestamp};

const FAILED_LOGS_LISTED: usize = 100;

pub struct SourceName {
    pub name: String,
    pub address: String,
    pub cluster: String,
}

#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    /// Why the latest pass could not write the state. What follows is then out of date.
    pub write_error: Option<String>,
    pub sources: Vec<SourceView>,
    pub channels: Vec<ChannelView>,
}

#[derive(Serialize)]
pub struct SourceView {
    pub name: String,
    pub cluster: String,
    pub state: &'static str,
    pub status: SourceStatus,
    pub failed_count: Count,
    pub failed_logs: Vec<FailedLog>,
}

#[derive(Serialize)]
pub struct ChannelView {
    pub name: String,
    pub sent: Count,
    pub dropped: Count,
    /// The latest message that was dropped or recipient that was refused, and when.
    pub last_loss: Option<(Timestamp, String)>,
    pub waiting: Waiting,
}

impl Status {
    pub fn load(
        store: &Store,
        sources: &[SourceName],
        channels: &[String],
        write_error: Option<String>,
    ) -> anyhow::Result<Self> {
        let sources = sources.iter().map(|source| {
            let (status, (failed_count, failed_logs)) =
                match store.source_status(&source.address, &source.cluster)? {
                    Some((id, status)) => (status, store.failed_logs(id, FAILED_LOGS_LISTED)?),
                    None => Default::default(),
                };
            let state = match (&status.error, status.last_success) {
                (Some(_), _) => "down",
                (None, Some(_)) => "up",
                (None, None) => "starting",
            };
            Ok(SourceView {
                name: source.name.clone(),
                cluster: source.cluster.clone(),
                state,
                status,
                failed_count,
                failed_logs,
            })
        });
        let channels = channels.iter().map(|name| {
            Ok(ChannelView {
                name: name.clone(),
                sent: Count(store.counter(Counter::MessagesSent, name, None)? as u64),
                dropped: Count(store.counter(Counter::MessagesDropped, name, None)? as u64),
                last_loss: store.channel_status(name)?.last_loss,
                waiting: store.waiting(name)?,
            })
        });
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            write_error,
            sources: sources.collect::<anyhow::Result<_>>()?,
            channels: channels.collect::<anyhow::Result<_>>()?,
        })
    }
}
