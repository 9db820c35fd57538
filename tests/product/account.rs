//! The account of time: it adds up, and the length of a run changes no finding.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// Figures are rounded to a millisecond each.
const ROUNDING: f64 = 0.05;

fn report(log: &Log) -> Value {
    json!(analyze_in_process(log.text().as_bytes()).unwrap())
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn sum(parts: &Value) -> f64 {
    parts.as_object().unwrap().values().map(number).sum()
}

fn executor_added(id: &str, time: i64, cores: i64) -> Value {
    json!({ "Event": "SparkListenerExecutorAdded", "Timestamp": time, "Executor ID": id, "Executor Info": { "Host": "worker-2", "Total Cores": cores } })
}

fn executor_removed(id: &str, time: i64) -> Value {
    json!({ "Event": "SparkListenerExecutorRemoved", "Timestamp": time, "Executor ID": id, "Removed Reason": "Executor killed by driver." })
}

#[derive(Clone, Debug)]
enum Step {
    Wait(i64),
    /// Each task's length and kind.
    Stage(Vec<(i64, u8)>),
    /// The time before and after its one stage.
    Query(i64, Vec<(i64, u8)>, i64),
    /// A stage that began this long before the last one ended.
    Overlapping(i64, Vec<(i64, u8)>),
    /// An executor that is held, unused, from now on for this long.
    Visitor(i64),
}

fn task((millis, kind): (i64, u8)) -> Task {
    let task = Task::new(millis, millis);
    match kind {
        0 => task.with("JVM GC Time", json!(millis / 2)),
        1 => task.with("Disk Bytes Spilled", json!(1 << 30)),
        2 => task.with("Shuffle Read Metrics", json!({ "Fetch Wait Time": millis * 3 / 4 })),
        3 => task.ending(json!({ "Reason": "ExceptionFailure", "Class Name": "java.io.IOException" })),
        4 => Task { speculative: true, ..task }.ending(json!({ "Reason": "TaskKilled" })),
        _ => task.with("Executor CPU Time", json!(millis * 900_000)),
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let length = || prop_oneof![4 => 50..3000_i64, 1 => 20_000..400_000_i64];
    let tasks = || prop::collection::vec((length(), 0..12_u8), 1..24);
    let step = prop_oneof![
        length().prop_map(Step::Wait),
        tasks().prop_map(Step::Stage),
        (length(), tasks(), length()).prop_map(|(before, tasks, after)| Step::Query(before, tasks, after)),
        (0..2000_i64, tasks()).prop_map(|(early, tasks)| Step::Overlapping(early, tasks)),
        length().prop_map(Step::Visitor),
    ];
    prop::collection::vec(step, 1..10)
}

/// The run without its end, and the core-seconds of its visiting executors.
fn play(steps: &[Step]) -> (Log, f64) {
    let (mut log, mut visits) = (Log::new("generated", 0).wait(2000), 0.0);
    for (index, step) in steps.iter().enumerate() {
        let name = format!("save at job.py:{}", 100 * index);
        let stage = |log: Log, tasks: &[(i64, u8)]| {
            log.stage(&name, &tasks.iter().copied().map(task).collect::<Vec<_>>())
        };
        let (id, now) = (format!("visitor-{index}"), log.clock);
        log = match step {
            Step::Wait(millis) => log.wait(*millis),
            Step::Stage(tasks) => stage(log, tasks),
            Step::Query(before, tasks, after) => {
                let plan = node("Execute InsertIntoHadoopFsRelationCommand file:/out", &[], vec![]);
                stage(log.wait(*before).begin_query(&name, plan, 1), tasks).end_query().wait(*after)
            }
            Step::Overlapping(early, tasks) => {
                let log = stage(log.wait(-early), tasks);
                Log { clock: log.clock.max(now), ..log }
            }
            Step::Visitor(millis) => {
                visits += 2.0 * *millis as f64 / 1000.0;
                log.event(executor_added(&id, now, 2))
                    .wait(*millis)
                    .event(executor_removed(&id, now + millis))
            }
        };
    }
    (log, visits)
}

fn all_findings(report: &Value) -> Vec<&Value> {
    ["findings", "minor_findings"].iter().filter_map(|list| report[list].as_array()).flatten().collect()
}

fn with_small_stages(log: Log, count: usize) -> Log {
    (0..count).fold(log, |log, number| {
        log.stage(&format!("take at other.py:{}", number + 1000), &vec![Task::new(1, 1); 4])
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn it_adds_up_and_no_second_is_claimed_twice(steps in steps()) {
        let (log, visits) = play(&steps);
        let duration = log.clock as f64 / 1000.0;
        let report = report(&log.end());
        let (time, summary) = (&report["time"], &report["summary"]);
        prop_assert!((sum(&time["wall_seconds"]) - duration).abs() < ROUNDING, "{time}");
        prop_assert!((sum(&time["core_seconds"]) - number(&summary["core_seconds"])).abs() < ROUNDING, "{time}");
        if !steps.iter().any(|step| matches!(step, Step::Overlapping(..))) {
            prop_assert!((number(&summary["core_seconds"]) - 4.0 * duration - visits).abs() < ROUNDING, "{summary}");
        }
        for (measure, whole) in [("wall_seconds", duration), ("core_seconds", number(&summary["core_seconds"]))] {
            let claimed: f64 = all_findings(&report).iter().map(|finding| number(&finding["cost"][measure])).sum();
            prop_assert!(claimed <= whole + ROUNDING, "{claimed} of {whole} {measure}: {report:#}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn five_thousand_small_stages_change_no_other_finding(steps in steps()) {
        // The same time passes either way, since a share of the run decides what is minor.
        let (log, _) = play(&steps);
        let short = report(&log.clone().stage("take at other.py:1000", &vec![Task::new(5000, 1); 4]).end());
        let long = report(&with_small_stages(log, 5000).end());
        prop_assert_eq!(all_findings(&short), all_findings(&long));
    }
}

#[test]
fn a_long_run_keeps_its_longest_stage_and_its_true_figures() {
    let spilling = vec![Task::new(600_000, 1).with("Disk Bytes Spilled", json!(8_u64 << 30)); 4];
    let log = with_small_stages(Log::new("long", 0), 1500).stage("sort at job.py:7", &spilling);
    let report = report(&with_small_stages(log, 1500).end());
    assert_eq!(rules_of(&report), ["spill"]);
    assert_has(report["findings"][0]["message"].to_string(), "32.0 GiB");
    assert_has(report["stage_groups"][0].to_string(), "sort at job.py:7");
    assert_eq!(report["summary"]["stages"], 3001);
}

#[test]
fn a_costly_query_among_thousands_of_cheap_ones_is_still_judged() {
    let cheap = |log: Log, _| {
        log.begin_query("show", node("LocalTableScan", &[], vec![]), 1)
            .stage("a", &vec![Task::new(5, 1); 4])
            .end_query()
    };
    let side = |id| node("Range", &[("number of output rows", id)], vec![]);
    let join = node(
        "BroadcastNestedLoopJoin BuildRight, Inner, (a#1 < b#2)",
        &[("number of output rows", 1)],
        vec![side(2), side(3)],
    );
    let log = (0..1500).fold(Log::new("server", 0), cheap).begin_query("costly", join, 1);
    let log = log
        .stage("b", &vec![Task::new(160_000, 1); 4])
        .measured(&[(1, 1000), (2, 1_000_000), (3, 100_000)])
        .end_query();
    let report = report(&(0..1500).fold(log, cheap).end());
    assert_eq!(
        (rules_of(&report), &report["queries"][0]["description"]),
        (vec!["nested-loop-join"], &json!("costly"))
    );
    assert!(number(&report["findings"][0]["cost"]["wall_seconds"]) > 120.0);
}

#[test]
fn a_task_holds_as_many_cores_as_it_asks_for() {
    let log = Log::new("job", 0).set("spark.task.cpus", "2").stage("a", &vec![Task::new(60_000, 1); 2]).end();
    assert_eq!(report(&log)["summary"]["busy_ratio"], 1.0);
}

#[test]
fn many_short_gaps_count_as_one_long_one_does() {
    let work = |log: Log| log.stage("count at job.py:4", &vec![Task::new(1000, 1); 4]);
    let many = (0..100).fold(work(Log::new("job", 0)), |log, _| work(log.wait(3000)));
    let one = (0..100).fold(work(Log::new("job", 0)).wait(300_000), |log, _| work(log));
    for log in [many, one] {
        let report = report(&log.end());
        assert_eq!(report["time"]["wall_seconds"]["driver"], 300.0);
        assert!(number(&report["summary"]["avoidable"]["core_seconds"]) > 600.0, "{report:#}");
    }
}

#[test]
fn the_seconds_that_any_application_takes_to_start_are_no_fault() {
    let log = Log::new("job", 0).wait(9000).stage("a", &vec![Task::new(2000, 1); 4]).end();
    assert_eq!(report(&log)["finding_count"], 0);
}

#[test]
fn time_whose_events_were_dropped_is_unknown() {
    let mut log = Log::new("job", 0).stage("a", &vec![Task::new(100_000, 1); 40]).end();
    log.events.retain(|event| event["Task Info"]["Task ID"].as_i64().is_none_or(|task| task < 4));
    let report = report(&log);
    assert_eq!((&report["complete"], &report["finding_count"]), (&json!(false), &json!(0)));
    assert!(number(&report["time"]["core_seconds"]["unknown"]) > 3000.0, "{}", report["time"]);
}

#[test]
fn a_healthy_run_still_says_where_its_time_went() {
    let text = Home::new().run(&format!("analyze {}", case("data-skew.fixed"))).exits(0).stdout;
    assert!(text.find("Where the time went").unwrap() < text.find("sort-merge join on").unwrap(), "{text}");
}

#[test]
fn the_saved_state_stays_small_when_no_end_event_ever_comes() {
    let size_after = |count| {
        let begun =
            |log: Log, _| log.begin_query("q", node("Range", &[], vec![]), 1).stage("a", &[Task::new(10, 1)]);
        let mut log = (0..count).fold(Log::new("job", 0).batch("r", 1, 1, Value::Null), begun);
        log.events.retain(|event| event["Event"] != "SparkListenerStageCompleted");
        let home = Home::new();
        home.write("logs/app-1.inprogress", log.text());
        home.poll_logs();
        home.state_text().len()
    };
    assert!(size_after(12_000) <= size_after(6000) * 11 / 10);
}

#[test]
fn a_fault_that_is_minor_at_each_of_many_places_is_one_finding() {
    let reading = |millis| {
        Task::new(millis, 0).with(
            "Shuffle Read Metrics",
            json!({ "Local Bytes Read": millis << 10, "Total Records Read": millis }),
        )
    };
    let tasks = [5000, 5000, 5000, 50_000].map(reading);
    let stage = |log: Log, line| log.stage(&format!("save at job.py:{line}"), &tasks);
    let report = report(&(0..30).fold(Log::new("job", 0), stage).end());
    assert_eq!((rules_of(&report), &report["findings"][0]["count"]), (vec!["data-skew"], &json!(30)));
}

#[test]
fn a_task_that_never_ends_is_a_straggler() {
    let mut log = Log::new("job", 0).stage("save at job.py:1", &Task::new(3_600_000, 1).after(15));
    log.events.retain(|event| event["Task Info"]["Task ID"] != 15);
    log.events.last_mut().unwrap()["Stage Info"]["Failure Reason"] =
        "Stage cancelled because SparkContext was shut down".into();
    let report = report(&log.end());
    assert_eq!(rules_of(&report), ["straggler"]);
    assert_has(report["findings"][0]["message"].to_string(), "1 task had not ended");
}

#[test]
fn a_task_that_takes_its_executors_gpu_takes_its_cores() {
    let amounts = |cores: &str, count| json!({ cores: { "Amount": count }, "gpu": { "Amount": 1 } });
    let profile = json!({ "Event": "SparkListenerResourceProfileAdded", "Resource Profile Id": 0, "Executor Resource Requests": amounts("cores", 4), "Task Resource Requests": amounts("cpus", 1) });
    let report = report(&Log::new("job", 0).event(profile).stage("a", &[Task::new(600_000, 1)]).end());
    assert_eq!((&report["summary"]["busy_ratio"], &report["finding_count"]), (&json!(1.0), &json!(0)));
}

#[test]
fn executors_that_never_come_are_waited_for() {
    let on_one_of = |executors| {
        report(
            &Log::new("job", 0)
                .set("spark.executor.instances", executors)
                .stage("a", &vec![Task::new(36_000, 1); 400])
                .end(),
        )
    };
    assert_has(on_one_of("50")["findings"][0]["message"].to_string(), "never came");
    assert_eq!(on_one_of("1")["finding_count"], 0);
}

#[test]
fn a_host_that_is_slow_in_every_stage_is_one_finding() {
    let tasks = Task { host: "worker-9", ..Task::new(200_000, 1000) }.after(7);
    let log =
        (0..8).fold(Log::new("job", 0), |log, line| log.stage(&format!("save at job.py:{line}"), &tasks));
    let report = report(&log.end());
    assert_eq!((rules_of(&report), &report["findings"][0]["count"]), (vec!["straggler"], &json!(8)));
    assert_has(report["findings"][0]["recommendation"].to_string(), "All of them were on worker-9");
}

#[test]
fn one_long_stall_of_the_driver_is_a_finding_even_in_a_run_of_hours() {
    let work = |log: Log| log.stage("a", &vec![Task::new(3_600_000, 1); 4]);
    assert_eq!(rules_of(&report(&work(work(Log::new("job", 0)).wait(1_200_000)).end())), ["idle-executors"]);
}

#[test]
fn the_only_host_of_a_run_is_not_blamed_for_its_slow_tasks() {
    let tasks = Task::new(30_000, 1000).after(7);
    let log =
        (0..30).fold(Log::new("job", 0), |log, line| log.stage(&format!("save at job.py:{line}"), &tasks));
    let report = report(&log.end());
    assert_eq!((rules_of(&report), &report["findings"][0]["count"]), (vec!["straggler"], &json!(30)));
    assert_lacks(report["findings"][0]["recommendation"].to_string(), "out of the cluster");
}
