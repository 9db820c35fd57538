//! Somewhere to send a message.

use std::time::Duration;

use super::delivery::{Receipt, Refusal, SendError};
use super::post::Hook;
use super::smtp::Mailer;
use super::{ChannelSettings, Message, email, slack, teams, webhook};

pub enum Channel {
    Slack(Hook),
    Teams(Hook),
    Webhook(Hook),
    Email(Box<Mailer>),
    /// Stands in during a dry run when no channel is configured.
    Preview,
}

impl Channel {
    pub fn new(settings: &ChannelSettings) -> anyhow::Result<Self> {
        Ok(match settings {
            ChannelSettings::Slack(hook) => Self::Slack(Hook::new(hook)?),
            ChannelSettings::Teams(hook) => Self::Teams(Hook::new(hook)?),
            ChannelSettings::Webhook(hook) => Self::Webhook(Hook::new(hook)?),
            ChannelSettings::Email(email) => Self::Email(Box::new(Mailer::new(email)?)),
        })
    }

    /// How many items fit in one message.
    pub fn capacity(&self) -> usize {
        match self {
            Self::Slack(_) | Self::Preview => slack::CAPACITY,
            Self::Teams(_) => teams::CAPACITY,
            Self::Webhook(_) => webhook::CAPACITY,
            Self::Email(_) => email::CAPACITY,
        }
    }

    pub fn send(&self, message: &Message) -> Result<Receipt, SendError> {
        match self {
            Self::Slack(hook) => hook.post(&slack::body(message))?,
            Self::Teams(hook) => hook.post(&teams::body(message))?,
            Self::Webhook(hook) => hook.post(webhook::body(message))?,
            Self::Email(mailer) => return mailer.send(message),
            Self::Preview => {}
        }
        Ok(Receipt::default())
    }

    /// Sends, and tries twice more if the service is busy. For commands that have no outbox.
    pub fn send_patiently(&self, message: &Message) -> anyhow::Result<()> {
        match self.send_with_retries(message)?.shortfall() {
            Some(shortfall) => anyhow::bail!("{shortfall}; the other recipients have it"),
            None => Ok(()),
        }
    }

    fn send_with_retries(&self, message: &Message) -> Result<Receipt, SendError> {
        const LONGEST_WAIT: Duration = Duration::from_secs(30);
        for pause in [500, 2000].map(Duration::from_millis) {
            match self.send(message) {
                Err(SendError { kind: Refusal::ForNow(asked), .. })
                    if asked.unwrap_or(pause) <= LONGEST_WAIT =>
                {
                    std::thread::sleep(asked.unwrap_or(pause))
                }
                outcome => return outcome,
            }
        }
        self.send(message)
    }

    /// Reaches the service without sending a message, and says how much that proves.
    pub fn check(&self) -> Result<&'static str, SendError> {
        match self {
            Self::Slack(hook) | Self::Teams(hook) | Self::Webhook(hook) => {
                hook.check().map(|()| "its host answers; only a message can prove the rest of its URL")
            }
            Self::Email(mailer) => mailer.check().map(|()| "the server accepts the connection and any login"),
            Self::Preview => Ok("it sends nothing"),
        }
    }
}

impl ChannelSettings {
    pub fn posts_to(&self, url: &str) -> bool {
        matches!(self, Self::Slack(hook) | Self::Teams(hook) | Self::Webhook(hook) if hook.url.reveal().is_ok_and(|own| own == url))
    }

    /// What would be sent. It needs no address or login.
    pub fn preview(&self, message: &Message) -> anyhow::Result<String> {
        let body = match self {
            Self::Slack(_) => slack::body(message),
            Self::Teams(_) => teams::body(message),
            Self::Webhook(_) => webhook::body(message).clone(),
            Self::Email(email) => return email.preview(message),
        };
        Ok(format!("{body:#}\n"))
    }
}
