//! How an attempt to send a message ends.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct SendError {
    /// It never holds the channel's address or password.
    pub reason: String,
    pub kind: Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// The service is down or busy. It may have said for how long.
    ForNow(Option<Duration>),
    /// The address or login is wrong, or the hook is switched off. The message will go once someone mends that.
    OfChannel,
    /// The service will never take this message.
    OfMessage,
}

/// The message has reached someone. These are the recipients that it has not reached.
#[derive(Debug, Default)]
pub struct Receipt {
    pub missed: Vec<(String, SendError)>,
}

impl Receipt {
    /// `None` if it reached everyone.
    pub fn shortfall(&self) -> Option<String> {
        let missed: Vec<_> =
            self.missed.iter().map(|(address, error)| format!("{address} ({error})")).collect();
        (!missed.is_empty()).then(|| format!("the message did not reach {}", missed.join(", ")))
    }
}
