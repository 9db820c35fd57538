//! From one line to one event.
//!
//! [`parse_line_fully`] defines the result. [`parse_line`] gets the same result faster for lines
//! laid out as Spark writes them, by not parsing what is never used.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::{Finder, FinderRev};
use serde::Deserialize;

use super::{Event, MAX_DEPTH};

#[derive(Debug, PartialEq)]
pub enum Line {
    Event(Box<Event>),
    /// A sound event of a kind that ignis has no use for.
    Unused,
    Blank,
    Bad,
    TooDeep,
}

const EVENT_PREFIX: &[u8] = br#"{"Event":""#;

struct Landmarks {
    event: Finder<'static>,
    success: Finder<'static>,
    accumulables: Finder<'static>,
    executor_metrics: FinderRev<'static>,
    task_metrics: FinderRev<'static>,
    push_shuffle: Finder<'static>,
}

static LANDMARKS: LazyLock<Landmarks> = LazyLock::new(|| Landmarks {
    event: Finder::new(br#"{"Event""#),
    success: Finder::new(br#""Task End Reason":{"Reason":"Success"},"Task Info":{"Task ID":"#),
    accumulables: Finder::new(br#","Killed":false,"Accumulables":["#),
    executor_metrics: FinderRev::new(br#"]},"Task Executor Metrics":{"#),
    task_metrics: FinderRev::new(br#"},"Task Metrics":{"#),
    push_shuffle: Finder::new(br#","Push Based Shuffle":{"#),
});

/// `scratch` is only there to be reused between calls.
pub fn parse_line(line: &[u8], scratch: &mut Vec<u8>) -> Line {
    let line = line.trim_ascii();
    let shortcut = line.strip_prefix(EVENT_PREFIX).and_then(|rest| {
        let name = &rest[..memchr::memchr(b'"', rest)?];
        // A torn line with the next one joined to it must not pass for one event.
        let is_whole = || line.ends_with(b"}}") && LANDMARKS.event.find(rest).is_none();
        match name {
            b"SparkListenerTaskStart" => is_whole().then_some(Line::Unused),
            b"SparkListenerTaskEnd" if is_whole() && trim_task(line, scratch).is_some() => {
                decode("SparkListenerTaskEnd", str::from_utf8(scratch).ok()?)
            }
            _ if nests_too_deep(line) => Some(Line::TooDeep),
            _ => decode(str::from_utf8(name).ok()?, str::from_utf8(line).ok()?),
        }
    });
    shortcut.unwrap_or_else(|| parse_line_fully(line))
}

pub fn parse_line_fully(line: &[u8]) -> Line {
    #[derive(Deserialize)]
    struct Named<'a> {
        #[serde(rename = "Event", borrow)]
        name: Cow<'a, str>,
    }
    let text = String::from_utf8_lossy(line);
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Line::Blank;
    } else if !text.starts_with('{') {
        return Line::Bad;
    } else if nests_too_deep(line) {
        return Line::TooDeep;
    }
    let named = serde_json::from_str::<Named>(text).ok();
    named.and_then(|named| decode(&named.name, text)).unwrap_or(Line::Bad)
}

fn decode(name: &str, json: &str) -> Option<Line> {
    let event = Event::decode(name, json).ok()?;
    Some(event.map_or(Line::Unused, |event| Line::Event(Box::new(event))))
}

/// Copies a successful task's event without its accumulables, which the stage's event totals,
/// and without two blocks of metrics that are unused or empty. That leaves about a tenth.
fn trim_task(line: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let marks = &*LANDMARKS;
    let (head, rest) = line.split_at(marks.accumulables.find(line)?);
    marks.success.find(head)?;
    let (middle, metrics) = rest.split_at(marks.task_metrics.rfind(rest)? + 1);
    out.clear();
    out.extend_from_slice(head);
    out.push(b'}');
    if !middle.ends_with(b"]}") {
        let peaks = &middle[marks.executor_metrics.rfind(middle)? + 2..];
        if !peaks.starts_with(br#","Task Executor Metrics":{"JVMHeapMemory":0,"#) {
            out.extend_from_slice(peaks);
        }
    }
    let (before, push) = metrics.split_at(marks.push_shuffle.find(metrics).unwrap_or(metrics.len()));
    out.extend_from_slice(before);
    out.extend_from_slice(&push[memchr::memchr(b'}', push).map_or(0, |end| end + 1)..]);
    Some(())
}

fn nests_too_deep(line: &[u8]) -> bool {
    let count = |byte| memchr::memchr_iter(byte, line).count();
    if line.len() <= MAX_DEPTH || count(b'{') + count(b'[') <= MAX_DEPTH {
        return false;
    }
    let (mut depth, mut at) = (0usize, 0);
    while let Some(&byte) = line.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == MAX_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at = end_of_string(line, at),
            _ => {}
        }
    }
    false
}

/// The index after the quote that closes the string whose content starts at `at`.
fn end_of_string(line: &[u8], mut at: usize) -> usize {
    while let Some(quote) = line.get(at..).and_then(|rest| memchr::memchr(b'"', rest)) {
        let backslashes = line[..at + quote].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += quote + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    line.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Line {
        parse_line(line.as_bytes(), &mut Vec::new())
    }

    #[test]
    fn spacing_and_key_order_do_not_matter() {
        let plain = parse(r#"{"Event":"SparkListenerApplicationEnd","Timestamp":5}"#);
        assert!(matches!(plain, Line::Event(_)));
        assert_eq!(
            parse("\u{feff} { \"Timestamp\": 5.0, \"Event\": \"SparkListenerApplicationEnd\" }\r"),
            plain
        );
    }

    #[test]
    fn two_lines_joined_at_a_tear_are_bad() {
        let start = r#"{"Event":"SparkListenerTaskStart","Task Info":{"Task ID":1}}"#;
        assert_eq!(parse(start), Line::Unused);
        assert_eq!(parse(&format!("{}{start}", &start[..40])), Line::Bad);
    }

    #[test]
    fn depth_is_limited_but_brackets_in_strings_are_not() {
        let event = |value: String| parse(&format!(r#"{{"Event":"SparkListenerOther","x":{value}}}"#));
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(event(nested(MAX_DEPTH - 1)), Line::Unused);
        assert_eq!(event(nested(MAX_DEPTH)), Line::TooDeep);
        assert_eq!(event(format!(r#""\"{}""#, nested(MAX_DEPTH))), Line::Unused);
    }
}
