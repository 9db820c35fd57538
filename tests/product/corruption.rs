//! Seeded property tests: streams that are cut or corrupted at any byte, and generated events.

use std::sync::LazyLock;

use ignis::analysis::Report;
use ignis::eventlog::{parse_line, parse_line_fully};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::reading::{bzip2, gzip};
use crate::support::*;

/// Each codec's stream, and whether it has checksums.
static STREAMS: LazyLock<Vec<(Vec<u8>, bool)>> = LazyLock::new(|| {
    let read = |suffix: &str| std::fs::read(repository(&format!("tests/logs/codecs/tiny{suffix}"))).unwrap();
    let unchecked = ["", ".lzf", ".snappy", ".zstd"].map(|suffix| (read(suffix), false));
    unchecked
        .into_iter()
        .chain([(read(".lz4"), true), (gzip(&read("")), true), (bzip2(&read("")), true)])
        .collect()
});

static WHOLE: LazyLock<String> = LazyLock::new(|| verdict(&analyze_in_process(&STREAMS[0].0).unwrap()));

static REAL_LOGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let cases = ["data-skew.fault", "executor-lost.fault", "job-failed.fault", "stream-failed.fault"];
    cases.map(|name| plain(case(name))).into()
});

fn verdict(report: &Report) -> String {
    serde_json::to_string(report).unwrap()
}

/// Replaces some of the numbers in `text`.
fn with_numbers(text: &str, edits: &[(Index, String)]) -> String {
    let mut text = text.to_owned();
    for (place, number) in edits {
        let starts: Vec<_> = text
            .match_indices("\":")
            .map(|(at, _)| at + 2)
            .filter(|&at| text.as_bytes()[at].is_ascii_digit())
            .collect();
        if starts.is_empty() {
            break;
        }
        let start = *place.get(&starts);
        let length = text[start..].find(|c: char| !c.is_ascii_digit() && !".eE-".contains(c)).unwrap();
        text.replace_range(start..start + length, number);
    }
    text
}

fn extreme_number() -> impl Strategy<Value = String> {
    prop_oneof![
        any::<i64>().prop_map(|n| n.to_string()),
        "0|1|-1|18446744073709551615|9223372036854775807|-9223372036854775808|1e300|0\\.5|null"
    ]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_cut_stream_is_complete_only_if_it_lost_nothing(codec: Index, cut: Index) {
        let (stream, _) = codec.get(&STREAMS);
        if let Some(report) = analyze_in_process(&stream[..cut.index(stream.len())]).filter(|report| report.run.complete) {
            prop_assert_eq!(&verdict(&report), &*WHOLE);
        }
    }

    #[test]
    fn corruption_never_passes_a_checksum(codec: Index, place: Index, flip in 1..=255u8) {
        let (mut stream, has_checksums) = codec.get(&STREAMS).clone();
        *place.get_mut(&mut stream) ^= flip;
        if let Some(report) = analyze_in_process(&stream).filter(|report| report.run.complete && has_checksums) {
            prop_assert_eq!(&verdict(&report), &*WHOLE);
        }
    }

    #[test]
    fn the_fast_path_agrees_on_generated_tasks(line: Index, edits in prop::collection::vec((any::<Index>(), extreme_number()), 0..30)) {
        let tasks: Vec<_> = REAL_LOGS[0].lines().filter(|line| line.starts_with(r#"{"Event":"SparkListenerTaskEnd""#)).collect();
        let line = with_numbers(tasks[line.index(tasks.len())], &edits);
        let (fast, full) = (parse_line(line.as_bytes(), &mut Vec::new()), parse_line_fully(line.as_bytes()));
        prop_assert_eq!(fast, full);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn extreme_numbers_leave_the_costs_within_the_run(log: Index, edits in prop::collection::vec((any::<Index>(), extreme_number()), 1..12)) {
        let log = log.get(&REAL_LOGS).lines().enumerate().map(|(number, line)| if number % 3 == 1 { with_numbers(line, &edits) } else { line.to_owned() });
        let summary = analyze_in_process(log.collect::<Vec<_>>().join("\n").as_bytes()).unwrap().run.summary;
        prop_assert!(summary.avoidable.wall_seconds <= summary.duration_seconds * 1.001);
    }
}
