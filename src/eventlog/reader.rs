//! Reads one file of a log. Threads take turns to decompress a chunk, parse their chunks at the
//! same time, and hand the events over in the log's order.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::chunks::Chunks;
use super::codec::{Decoder, Position};
use super::{Event, Line, ReadError, STACK_SIZE, parse_line};

/// A file with this many bad lines and no event is something else, and is not read further.
const BAD_LINES_OF_OTHER_FILES: u64 = 1000;

#[derive(Clone, Copy, Debug)]
pub struct ReadOptions {
    pub from: Position,
    pub threads: usize,
    /// The file is still being written, so a torn end is left for the next read.
    pub growing: bool,
}

#[derive(Debug, Default)]
pub struct PartOutcome {
    pub events: u64,
    pub bad_lines: u64,
    /// The number of the first bad line, counted from where this read began.
    pub first_bad_line: Option<u64>,
    /// The file stops in the middle of a line or of a compressed block.
    pub cut_off: bool,
    /// Why the rest of the file could not be decompressed.
    pub corruption: Option<String>,
    pub position: Position,
}

/// Passes each event of `source`, which starts at `options.from`, to `sink`.
pub fn read_part(
    source: &mut (dyn Read + Send),
    options: ReadOptions,
    sink: &mut (dyn FnMut(Event) + Send),
) -> Result<PartOutcome, ReadError> {
    let mut decoder = Decoder::new(source, options.from)
        .map_err(|error| error.downcast().unwrap_or_else(ReadError::Transport))?;
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&mut decoder);
    let pipeline = Pipeline {
        input: Mutex::new((0, Chunks::new(text))),
        output: Mutex::new(Output::new(sink)),
        stopped: AtomicBool::new(false),
    };
    thread::scope(|scope| {
        let mut buffer = Vec::new();
        // A log that fits in a chunk or two is not worth a thread.
        if pipeline.step(&mut buffer) && pipeline.step(&mut buffer) {
            for _ in 1..options.threads {
                let helper = thread::Builder::new().stack_size(STACK_SIZE);
                // If no thread can be had, this one does all the work.
                drop(helper.spawn_scoped(scope, || pipeline.run(&mut Vec::new())));
            }
            pipeline.run(&mut buffer);
        }
    });

    let (_, chunks) = pipeline.input.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut output = pipeline.output.into_inner().unwrap_or_else(PoisonError::into_inner);
    if let Some(Err(error)) = chunks.end {
        match error.downcast::<ReadError>() {
            Ok(refusal) => return Err(refusal),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                output.outcome.cut_off = !options.growing;
            }
            Err(error) => output.outcome.corruption = Some(error.to_string()),
        }
    }
    if !options.growing {
        match parse_line(&chunks.unfinished_line, &mut Vec::new()) {
            Line::Bad => output.outcome.cut_off = true,
            line => output.deliver(line),
        }
    }
    if output.too_deep {
        return Err(ReadError::TooDeep);
    }
    Ok(PartOutcome { position: decoder.position(), ..output.outcome })
}

struct Pipeline<'s, R> {
    /// The number of the next chunk, and where it comes from.
    input: Mutex<(u64, Chunks<R>)>,
    output: Mutex<Output<'s>>,
    stopped: AtomicBool,
}

impl<R: Read> Pipeline<'_, R> {
    fn run(&self, buffer: &mut Vec<u8>) {
        while self.step(buffer) {}
    }

    /// Handles one chunk, and tells whether more may follow.
    fn step(&self, buffer: &mut Vec<u8>) -> bool {
        let mut input = lock(&self.input);
        let number = input.0;
        input.0 += 1;
        let Some(chunk) = input.1.next(buffer) else {
            return false;
        };
        let is_last = input.1.end.is_some();
        drop(input);

        let mut scratch = Vec::new();
        let mut start = 0;
        let lines = memchr::memchr_iter(b'\n', chunk).map(|end| {
            let line = &chunk[std::mem::replace(&mut start, end + 1)..end];
            parse_line(line, &mut scratch)
        });
        let lines = lines.collect();
        if !lock(&self.output).accept(number, lines) {
            self.stopped.store(true, Ordering::Relaxed);
        }
        !is_last && !self.stopped.load(Ordering::Relaxed)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Output<'s> {
    sink: &'s mut (dyn FnMut(Event) + Send),
    /// Chunks that were parsed before their turn.
    early: BTreeMap<u64, Vec<Line>>,
    next_chunk: u64,
    line_number: u64,
    too_deep: bool,
    outcome: PartOutcome,
}

impl<'s> Output<'s> {
    fn new(sink: &'s mut (dyn FnMut(Event) + Send)) -> Self {
        let (early, outcome) = Default::default();
        Self { sink, early, next_chunk: 0, line_number: 0, too_deep: false, outcome }
    }

    /// Tells whether the file is worth reading on.
    fn accept(&mut self, number: u64, lines: Vec<Line>) -> bool {
        self.early.insert(number, lines);
        while let Some(lines) = self.early.remove(&self.next_chunk) {
            self.next_chunk += 1;
            lines.into_iter().for_each(|line| self.deliver(line));
        }
        let is_other_file = self.outcome.events == 0 && self.outcome.bad_lines > BAD_LINES_OF_OTHER_FILES;
        !self.too_deep && !is_other_file
    }

    fn deliver(&mut self, line: Line) {
        self.line_number += 1;
        match line {
            Line::Event(event) => {
                self.outcome.events += 1;
                (self.sink)(*event);
            }
            Line::Unused => self.outcome.events += 1,
            Line::Blank => {}
            Line::Bad => {
                self.outcome.bad_lines += 1;
                self.outcome.first_bad_line.get_or_insert(self.line_number);
            }
            Line::TooDeep => self.too_deep = true,
        }
    }
}
