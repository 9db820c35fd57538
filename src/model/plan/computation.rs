//! Recognises the same work in different queries. Each action prunes the columns that it does
//! not need, so the same DataFrame gives a different plan every time.

use super::Operator;
use super::text::without_ids;
use crate::eventlog::event::PlanInfo;
use crate::text::Fingerprint;

/// Functions that cost far more than reading their input does.
const COSTLY_CALLS: [&str; 9] =
    ["sha", "md5", "regexp_", "from_json", "get_json_object", "from_xml", "aes_", "levenshtein", "UDF"];

/// Where the node's rows come from, whatever their columns, and if it does
/// costly work, a name for that work.
pub fn identify(
    info: &PlanInfo,
    operator: &Operator,
    inputs: impl Iterator<Item = Fingerprint>,
) -> (Fingerprint, Option<Fingerprint>) {
    let input = inputs.reduce(Fingerprint::and);
    let exact = || input.unwrap_or_default().with(&without_ids(&info.simple_string));
    let of_calls = || Some(input?.with(&without_ids(costly_call(&info.simple_string)?)));
    match (operator, input) {
        (Operator::Scan(scan), _) => {
            let given = |key| info.metadata.get(key).unwrap_or_default();
            let table = Fingerprint::of(&info.node_name)
                .with(given("Location"))
                .with(&without_ids(given("PartitionFilters")));
            let origin = if given("Location").is_empty() { exact() } else { table };
            // Reading other columns of a columnar file is other work. Parsing a text file again is not.
            (origin, Some(if scan.format.is_text() { origin } else { exact().and(origin) }))
        }
        (Operator::Join(_) | Operator::Window { .. } | Operator::Python { .. }, _) => {
            let origin = exact();
            (origin, Some(origin))
        }
        (
            Operator::Exchange(_)
            | Operator::Broadcast
            | Operator::AdaptiveRead { .. }
            | Operator::Sort { .. }
            | Operator::Reused,
            Some(input),
        ) => (input, None),
        (Operator::Project { .. }, Some(input)) => (input, of_calls()),
        (Operator::Filter { .. } | Operator::Generate { .. } | Operator::Aggregate(_), _) => {
            (exact(), of_calls())
        }
        _ => (exact(), None),
    }
}

/// The first costly call in `text`, with its arguments.
fn costly_call(text: &str) -> Option<&str> {
    let (start, open) = memchr::memchr_iter(b'(', text.as_bytes()).find_map(|open| {
        let start = text[..open].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len();
        COSTLY_CALLS.iter().any(|call| text[start..open].starts_with(call)).then_some((start, open))
    })?;
    let mut depth = 0;
    let length = text[open..].bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    Some(&text[start..length.map_or(text.len(), |length| open + length)])
}
