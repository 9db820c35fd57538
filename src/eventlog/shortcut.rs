//! Reads lines laid out as Spark writes them without parsing what is never used, which is nine
//! tenths of most. The used parts are copied together and parsed as any other event is.
//!
//! A landmark such as `,"Details":"` cannot occur within a JSON string, where quotes are escaped.
//! If one is not where Spark puts it, there is no shortcut and the line is parsed in full.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::depth::{end_of_string, nests_too_deep};
use super::event::{SQL_EVENTS, UnparsedPlan};
use super::{Event, Line};
use crate::units::Bytes;

macro_rules! landmark {
    ($text:literal) => {{
        static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new($text));
        &*FINDER
    }};
}

/// Goes through a line, and copies or skips each stretch of it.
struct Trimmer<'a, 'k> {
    rest: &'a [u8],
    kept: &'k mut Vec<u8>,
}

impl<'a> Trimmer<'a, '_> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn keep(&mut self, length: usize) -> &'a [u8] {
        let stretch = self.take(length);
        self.kept.extend_from_slice(stretch);
        stretch
    }

    fn keep_until(&mut self, landmark: &Finder) -> Option<&'a [u8]> {
        Some(self.keep(landmark.find(self.rest)?))
    }

    /// Skips to the comma within the landmark, which ends one value and names the next.
    fn skip_until(&mut self, landmark: &Finder) -> Option<&'a [u8]> {
        Some(self.take(landmark.find(self.rest)? + memchr::memchr(b',', landmark.needle())?))
    }

    /// Skips a key and its string, if they come next. Returns the size of the string with its quotes.
    fn skip_string(&mut self, key: &str) -> Bytes {
        if !self.rest.starts_with(key.as_bytes()) {
            return Bytes::ZERO;
        }
        let skipped = self.take(end_of_string(self.rest, key.len()));
        // The key ends with the string's opening quote.
        Bytes((skipped.len() + 1 - key.len()) as u64)
    }

    fn end_with(&mut self, closing: &'static [u8]) {
        self.rest = closing;
    }
}

/// `scratch` is only there to be reused between calls.
pub fn parse(line: &[u8], scratch: &mut Vec<u8>) -> Option<Line> {
    let after_prefix = line.strip_prefix(br#"{"Event":""#)?;
    let name = str::from_utf8(&after_prefix[..memchr::memchr(b'"', after_prefix)?]).ok()?;
    // What is skipped is still checked for the marks that real damage leaves: a torn end, another
    // line joined to it, or bytes that no JSON holds.
    let lowest_byte = line.iter().fold(u8::MAX, |lowest, &byte| lowest.min(byte));
    if !line.ends_with(b"}") || lowest_byte < b' ' || landmark!(r#"{"Event""#).find(after_prefix).is_some() {
        return None;
    }
    scratch.clear();
    let mut trimmer = Trimmer { rest: line, kept: scratch };
    let mut plan = None;
    let trimmed = match name.strip_prefix(SQL_EVENTS).unwrap_or(name) {
        "SparkListenerTaskStart" => return line.ends_with(b"]}}").then_some(Line::Unused),
        "SparkListenerTaskEnd" => trim_task(&mut trimmer),
        "SparkListenerJobStart" => trim_job(&mut trimmer),
        "SparkListenerStageSubmitted" => trim_stage(&mut trimmer),
        "SQLExecutionStart" => trim_query(&mut trimmer, true).map(|text| plan = Some(text)),
        "SQLAdaptiveExecutionUpdate" => trim_query(&mut trimmer, false).map(|text| plan = Some(text)),
        _ => None,
    };
    trimmer.keep(if trimmed.is_some() { trimmer.rest.len() } else { 0 });
    let json = if trimmed.is_some() { scratch } else { line };
    if nests_too_deep(json) || plan.is_some_and(|(plan, _)| nests_too_deep(plan)) {
        return None;
    }
    let mut event = Event::decode(name, str::from_utf8(json).ok()?).ok()?;
    if let Some((plan, text_size)) = plan {
        event.as_mut()?.set_plan(UnparsedPlan::new(str::from_utf8(plan).ok()?), text_size);
    }
    Some(event.into())
}

/// Drops the accumulables, which the stage's event totals, and two blocks of unused metrics.
fn trim_task(line: &mut Trimmer) -> Option<()> {
    let head = line.keep_until(landmark!(r#","Killed":false,"Accumulables":["#))?;
    landmark!(r#""Task End Reason":{"Reason":"Success"},"Task Info":{"Task ID":"#).find(head)?;
    // No list stands between the accumulables and this last one.
    line.rest = line.rest.strip_suffix(br#","Updated Blocks":[]}}"#)?;
    line.take(memchr::memrchr(b']', line.rest)? + 1);
    if line.rest.starts_with(br#"},"Task Executor Metrics":{"JVMHeapMemory":0,"#) {
        line.take(1 + memchr::memchr(b'}', &line.rest[1..])?);
    }
    if !line.rest.starts_with(br#"},"Task "#) {
        return None;
    }
    if line.keep_until(landmark!(r#","Push Based Shuffle":{"#)).is_some() {
        line.take(memchr::memchr(b'}', line.rest)? + 1);
    }
    line.keep(line.rest.len());
    line.end_with(b"}}");
    Some(())
}

fn trim_job(line: &mut Trimmer) -> Option<()> {
    line.keep_until(landmark!(r#","Stage Infos":[{"#))?;
    line.skip_until(landmark!(r#"}],"Stage IDs":["#)).map(drop)
}

fn trim_stage(line: &mut Trimmer) -> Option<()> {
    line.keep_until(landmark!(r#","RDD Info":[{"#))?;
    line.skip_until(landmark!(r#"}],"Parent IDs":["#))?;
    line.keep(memchr::memchr(b']', line.rest)? + 1);
    line.skip_string(r#","Details":""#);
    // Had they come earlier, the list that was skipped could have been theirs.
    line.keep_until(landmark!(r#","Accumulables":["#))?;
    if line.rest.ends_with(b"\"}}") && line.keep_until(landmark!(r#"},"Properties":{"#)).is_some() {
        line.end_with(b"}}");
    }
    Some(())
}

/// Drops the call stack and the plan's description, and returns the plan itself with that description's size.
fn trim_query<'a>(line: &mut Trimmer<'a, '_>, has_time: bool) -> Option<(&'a [u8], Bytes)> {
    const PLAN_KEY: &[u8] = br#","sparkPlanInfo":"#;
    let head = line.keep_until(if has_time {
        landmark!(r#","details":""#)
    } else {
        landmark!(r#","physicalPlanDescription":""#)
    })?;
    landmark!(r#""executionId":"#).find(head)?;
    line.skip_string(r#","details":""#);
    let text_size = line.skip_string(r#","physicalPlanDescription":""#);
    line.rest = line.rest.strip_prefix(PLAN_KEY).filter(|plan| plan.starts_with(b"{"))?;
    if has_time {
        return Some((line.skip_until(landmark!(r#"},"time":"#))?, text_size));
    }
    let plan = line.take(line.rest.len() - 1);
    plan.ends_with(b"}").then_some((plan, text_size))
}
