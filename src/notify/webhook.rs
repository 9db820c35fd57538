//! A message as JSON for another program: the report from a pipe, or the changes from a pass.

use super::Message;

pub const CAPACITY: usize = 100;

pub fn body(message: &Message) -> &serde_json::Value {
    &message.data
}
