//! ignis reads Spark event logs, finds what is worth fixing, and tells Prometheus and people.
//!
//! The modules are listed by layer. Each imports only from those above it.

pub mod secret;
pub mod text;
pub mod units;

pub mod eventlog;
pub mod http;

pub mod application;
pub mod source;

pub mod rules;

pub mod analysis;

pub mod history;
pub mod render;

pub mod metrics;
pub mod notify;

pub mod poller;
pub mod web;

pub mod cli;
