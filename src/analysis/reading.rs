//! Reads the parts of a log into an application, from the start or from where it last stopped.

use std::io::{self, Read};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use crate::application::{Application, Happening};
use crate::eventlog::{PartOutcome, Position, ReadError, ReadOptions, read_part};
use crate::source::{Log, Part, SourceError};
use crate::text::{NAME_LIMIT, one_line, shorten};
use crate::units::Count;

const DAMAGE_LISTED: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum AnalysisError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("refused: {0}")]
    Refused(ReadError),
    #[error("not a Spark event log: {0}")]
    NotALog(String),
}

pub type Observer<'a> = &'a (dyn Fn(Happening) + Sync);

/// How logs are read.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub threads: usize,
    /// Grows by the bytes that come from the source.
    pub bytes_read: &'a AtomicU64,
    pub observer: Option<Observer<'a>>,
}

impl Reader<'_> {
    /// Decompression is serial and takes about half the time, so more threads than four only wait.
    pub fn most_threads() -> usize {
        static THREADS: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));
        *THREADS
    }
}

/// A log as far as it has been read. It can be saved and continued.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub app: Application,
    pub(super) log_name: String,
    pub(super) damage: Vec<String>,
    pub(super) is_compacted: bool,
    bookmark: Option<Bookmark>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Bookmark {
    number: u64,
    name: String,
    position: Position,
}

impl Reading {
    pub fn whole(log: &Log, reader: Reader) -> Result<Self, AnalysisError> {
        let mut reading = Self::default();
        reading.finish(log, reader)?;
        Ok(reading)
    }

    /// Reads what is new in a log that is still being written.
    pub fn catch_up(&mut self, log: &Log, reader: Reader) -> Result<(), AnalysisError> {
        self.advance(log, reader, true).map(drop)
    }

    /// Reads the rest of a log that will not grow. Nothing may be read after this.
    pub fn finish(&mut self, log: &Log, reader: Reader) -> Result<(), AnalysisError> {
        let last = self.advance(log, reader, false)?;
        if self.app.is_spark {
            return Ok(());
        }
        Err(AnalysisError::NotALog(match last {
            None => "its folder has no events file".into(),
            Some(PartOutcome { corruption: Some(reason), .. }) => {
                format!("it cannot be decompressed ({reason})")
            }
            Some(PartOutcome { events: 1.., .. }) => "none of its events is one of Spark's".into(),
            Some(PartOutcome { bad_lines: 0, cut_off: false, .. }) => "it is empty".into(),
            Some(_) => r#"no line of it is a JSON object with an "Event" key"#.into(),
        }))
    }

    fn advance(
        &mut self,
        log: &Log,
        reader: Reader,
        is_growing: bool,
    ) -> Result<Option<PartOutcome>, AnalysisError> {
        let parts = &log.files.parts;
        let has_shrunk = |mark: &Bookmark| {
            parts.iter().any(|part| part.name() == mark.name && part.file.size.0 < mark.position.offset)
                || parts.last().is_some_and(|last| last.number < mark.number)
        };
        if self.bookmark.as_ref().is_some_and(has_shrunk) {
            *self = Self::default();
        }
        self.log_name = shorten(&one_line(log.files.name.rsplit('/').next().unwrap_or_default()), NAME_LIMIT);
        let mut last = None;
        for (index, part) in parts.iter().enumerate() {
            // A part that is absent from a running log may be on its way to the bucket.
            let is_after_gap = log.files.missing.iter().any(|(_, last)| last + 1 == part.number);
            if is_growing && is_after_gap && index > 0 && index + 1 == parts.len() {
                break;
            }
            let Some(from) = self.start_of(part) else { continue };
            let options = ReadOptions {
                from,
                threads: reader.threads,
                growing: is_growing && index + 1 == parts.len(),
            };
            let outcome = self.read(log, part, options, reader)?;
            self.note_damage(&outcome, if parts.len() > 1 { part.name() } else { "the log" });
            for &(first, last) in log.files.missing.iter().filter(|(_, last)| last + 1 == part.number) {
                self.note(if first == last {
                    format!("part {first} is missing")
                } else {
                    format!("parts {first} to {last} are missing")
                });
            }
            self.bookmark = Some(Bookmark {
                number: part.number,
                name: part.name().to_owned(),
                position: outcome.position,
            });
            last = Some(outcome);
        }
        Ok(last)
    }

    /// Where to read `part` from. `None` if it holds nothing new.
    fn start_of(&mut self, part: &Part) -> Option<Position> {
        match &self.bookmark {
            Some(mark) if part.number < mark.number || (part.is_compact() && part.name() == mark.name) => {
                None
            }
            // It repeats events that were read, and lacks most of those that were not.
            Some(_) if part.is_compact() => {
                self.is_compacted = true;
                None
            }
            Some(mark) if part.number == mark.number && part.name() == mark.name => Some(mark.position),
            // Databricks compresses and renames its current file when it rolls.
            Some(mark) if part.number == mark.number => Some(mark.position.in_recompressed_copy()),
            _ => {
                self.is_compacted |= part.is_compact();
                Some(Position::default())
            }
        }
    }

    fn read(
        &mut self,
        log: &Log,
        part: &Part,
        options: ReadOptions,
        reader: Reader,
    ) -> Result<PartOutcome, AnalysisError> {
        let app = &mut self.app;
        let mut outcome = Ok(PartOutcome::default());
        log.storage.read(&part.file, options.from.offset, &mut |bytes| {
            outcome = read_part(&mut Counted { bytes, count: reader.bytes_read }, options, &mut |event| {
                if let Some(observer) = reader.observer {
                    app.narrate(&event).into_iter().for_each(observer);
                }
                app.apply(event);
            });
        })?;
        outcome.map_err(|error| match error {
            ReadError::Transport(_) => SourceError::unavailable(error).into(),
            refusal => AnalysisError::Refused(refusal),
        })
    }

    fn note_damage(&mut self, outcome: &PartOutcome, name: &str) {
        if let Some(line) = outcome.first_bad_line {
            self.note(format!(
                "{name} has {} (first at line {line})",
                Count(outcome.bad_lines).noun("damaged line")
            ));
        }
        if let Some(reason) = &outcome.corruption {
            self.note(format!("the rest of {name} cannot be decompressed ({reason})"));
        } else if outcome.cut_off {
            self.note(format!("{name} is cut off in the middle of an event"));
        }
    }

    fn note(&mut self, damage: String) {
        let damage = one_line(&damage);
        if self.damage.len() < DAMAGE_LISTED && !self.damage.contains(&damage) {
            self.damage.push(damage);
        }
    }
}

struct Counted<'a> {
    bytes: &'a mut dyn Read,
    count: &'a AtomicU64,
}

impl Read for Counted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(out).inspect(|&count| {
            self.count.fetch_add(count as u64, Ordering::Relaxed);
        })
    }
}
