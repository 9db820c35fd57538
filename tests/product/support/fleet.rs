//! A folder of logs that is polled, and a webhook that hears of it.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::{Home, Log, Reply, Server, now};

/// Makes a run from its name and start.
pub type Maker = fn(&str, i64) -> Log;

pub struct Fleet {
    pub home: Home,
    pub hook: Server,
    pub reply: Arc<Mutex<Reply>>,
    clock: Cell<i64>,
}

impl Fleet {
    /// Its first pass has been made, so every log from here on is new.
    pub fn new(settings: &str) -> Self {
        let fleet = Self::before_first_pass(settings);
        fleet.pass();
        fleet
    }

    pub fn before_first_pass(settings: &str) -> Self {
        let reply = Arc::new(Mutex::new(Reply::ok("ok")));
        let shared = reply.clone();
        let hook = Server::new(move |_| shared.lock().unwrap().clone());
        let home = Home::new().with("IGNIS_WEBHOOK_URL", &format!("{}/hunter2", hook.url));
        home.write("ignis.toml", format!("rules.ignore = ['regression']\n{settings}"));
        Self { home, hook, reply, clock: Cell::new(now() - 86_400_000) }
    }

    pub fn next_start(&self) -> i64 {
        self.clock.replace(self.clock.get() + 200_000)
    }

    pub fn add(&self, make: Maker, name: &str) {
        self.home.add(&make(name, self.next_start()));
    }

    pub fn messages(&self) -> Vec<Value> {
        self.hook.take().iter().map(|request| request.body.parse().unwrap()).collect()
    }

    /// The changes that one pass tells.
    pub fn changes(&self) -> Vec<Value> {
        self.home.poll_logs();
        self.messages()
            .iter()
            .flat_map(|message| message["changes"].as_array().cloned().unwrap_or_default())
            .collect()
    }

    /// The titles of the messages that one pass sends.
    pub fn pass(&self) -> Vec<String> {
        self.home.poll_logs();
        self.messages().iter().map(|message| message["title"].as_str().unwrap().to_owned()).collect()
    }

    /// A run and a pass for each of `runs`.
    pub fn runs(&self, runs: &[Maker]) -> Vec<String> {
        let run = |&make| {
            self.add(make, "orders");
            self.pass()
        };
        runs.iter().flat_map(run).collect()
    }
}

pub const SKEWED: Maker = Log::skewed;
pub const HEALTHY: Maker = Log::healthy;
pub const FAILED: Maker = |name, start| Log::failed(name, start, "java.lang.IllegalStateException: Jane");
