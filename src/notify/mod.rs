//! Tells people what changed: through Slack, Teams, email and webhooks.

mod channel;
mod courier;
mod digest;
mod email;
mod message;
mod post;
mod routing;
mod settings;
mod slack;
mod teams;
mod webhook;

pub use channel::{Channel, SendError};
pub use courier::Notifier;
pub use email::{EmailSettings, Security};
pub use message::{Message, Style};
pub use post::HookSettings;
pub use settings::{ChannelSettings, NotifySettings};
