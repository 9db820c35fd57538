//! Writing to standard output and standard error.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;

use crate::render::document::Block;
use crate::render::{markdown, terminal};
use crate::text::one_line;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Terminal,
    Json,
    Markdown,
}

impl Format {
    pub fn print(
        self,
        data: &impl serde::Serialize,
        document: impl FnOnce() -> Vec<Block>,
    ) -> anyhow::Result<()> {
        print(&match self {
            Self::Terminal => terminal::render(&document(), width()),
            Self::Markdown => markdown::render(&document()),
            Self::Json => json(data, io::stdout().is_terminal())?,
        })
    }
}

pub fn json(data: &impl serde::Serialize, is_for_people: bool) -> anyhow::Result<String> {
    Ok(if is_for_people { serde_json::to_string_pretty(data) } else { serde_json::to_string(data) }? + "\n")
}

pub fn width() -> usize {
    let of_terminal = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    let asked_for = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    asked_for.or_else(of_terminal).unwrap_or(140).clamp(20, 200)
}

/// Colours are dropped for pipes and for `NO_COLOR`. A reader that has gone, like `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// If standard error cannot be written, there is nowhere left to say so.
pub fn to_stderr(text: &str) {
    drop(io::stderr().write_all(text.as_bytes()));
}

pub fn note(text: &str) {
    to_stderr(&format!("{}\n", one_line(text)));
}

pub fn error(text: &str) {
    note(&format!("error: {text}"));
}
