//! Rules about what the application asked for.

pub mod idle_executors;
pub mod oversized_memory;
pub mod risky_config;
