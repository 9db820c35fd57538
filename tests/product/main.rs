//! Tests of the whole product, through its binary. They need no server and no network.

// A helper that fails should stop its test at once.
#![allow(clippy::unwrap_used)]

mod corruption;
mod notify_pipe;
mod notify_poller;
mod output;
mod poll;
mod poll_faults;
mod reading;
mod regression;
mod rules;
mod serve;
mod settings;
mod streaming;
mod support;
