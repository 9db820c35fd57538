//! What the rules find, and what they leave alone.

use serde_json::{Value, json};

use crate::support::*;

fn report(log: &Log) -> Value {
    Home::new().report_of(log.text())
}

fn one_stage(tasks: &[Task]) -> Value {
    report(&Log::new("job", 0).stage("count at job.py:10", tasks).end())
}

#[test]
fn a_shuffle_is_judged_by_its_size() {
    let shuffling = |mib: u64| {
        vec![
            Task::new(1000, 1).with(
                "Shuffle Write Metrics",
                json!({ "Shuffle Bytes Written": mib << 20, "Shuffle Write Time": 500_000_000 })
            );
            4
        ]
    };
    let large = one_stage(&shuffling(256));
    assert_eq!(
        (rules_of(&large), &large["findings"][0]["cost"]["core_seconds"]),
        (vec!["shuffle-size"], &json!(2.0))
    );
    assert_eq!(one_stage(&shuffling(255))["finding_count"], 0);
}

#[test]
fn the_two_spill_figures_are_one_finding() {
    let spilling = |memory: u64, disk: u64| {
        one_stage(
            &Task::new(1000, 1000)
                .with("Memory Bytes Spilled", json!(memory << 20))
                .with("Disk Bytes Spilled", json!(disk))
                .after(3),
        )
    };
    let severities = |report: Value| {
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["severity"].to_string())
            .collect::<String>()
    };
    assert_eq!(
        [spilling(900, 1), spilling(500, 0), spilling(499, 0)].map(severities),
        ["\"warning\"", "\"info\"", ""]
    );
}

#[test]
fn a_spill_that_was_measured_to_be_slight_is_info() {
    let severity = |mib: u64| {
        let task = Task::new(4000, 1000).with("Executor CPU Time", json!(3_000_000_000_u64));
        one_stage(&vec![task.with("Disk Bytes Spilled", json!(mib << 20)); 4])["findings"][0]["severity"]
            .clone()
    };
    assert_eq!([severity(2), severity(100)], ["info", "warning"]);
}

#[test]
fn warm_up_is_not_skew_but_records_overrule_it() {
    let with_first_wave =
        |first: Task| [vec![first], vec![Task::new(6000, 1000); 3], vec![Task::new(300, 1000); 20]].concat();
    assert_eq!(one_stage(&with_first_wave(Task::new(6500, 1000)))["finding_count"], 0);
    assert_eq!(rules_of(&one_stage(&with_first_wave(Task::new(20_000, 50_000)))), ["data-skew"]);
}

#[test]
fn a_slow_task_with_no_more_data_is_a_straggler() {
    let slow = Task { host: "worker-9", ..Task::new(30_000, 1000) }
        .with("Shuffle Read Metrics", json!({ "Fetch Wait Time": 28_000 }));
    let report = one_stage(&slow.after(15));
    assert_eq!(rules_of(&report), ["straggler"]);
    assert_has(report["findings"].to_string(), "on worker-9");
    assert_has(report["findings"].to_string(), "waited 28.0 s for shuffle data");
    assert!(!report.to_string().contains("salt"));
}

#[test]
fn cheap_skew_in_a_long_run_is_minor() {
    let (home, log) = (
        Home::new(),
        Log::new("job", 0)
            .stage("a", &Task::new(8000, 8000).after(7))
            .stage("b", &vec![Task::new(600_000, 1); 4])
            .end(),
    );
    assert_has(home.pipe(log.text(), "analyze -").exits(0).stdout, "1 minor finding");
    let all = home.pipe(log.text(), "analyze - --all -o json").exits(0).json();
    assert_eq!((&all["finding_count"], &all["minor_findings"][0]["rule"]), (&json!(0), &json!("data-skew")));
}

#[test]
fn killed_tasks_are_no_failures_and_speculation_is_info() {
    let killed =
        Task { speculative: true, ..Task::new(1000, 1000) }.ending(json!({ "Reason": "TaskKilled" }));
    let report = one_stage(&killed.after(3));
    assert_eq!(
        (&report["summary"]["failed_tasks"], &report["finding_count"], &report["findings"][0]["severity"]),
        (&json!(0), &json!(1), &json!("info"))
    );
}

#[test]
fn a_fault_in_thousands_of_stages_is_one_finding_with_its_whole_cost() {
    let tasks = Task::new(9000, 9000).after(3);
    let report =
        report(&(0..2500).fold(Log::new("loop", 0), |log, _| log.stage("count at job.py:10", &tasks)).end());
    assert_eq!((&report["finding_count"], &report["findings"][0]["count"]), (&json!(1), &json!(2500)));
    assert_eq!(
        (&report["summary"]["tasks"], &report["findings"][0]["cost"]["wall_seconds"]),
        (&json!(10_000), &json!(2500.0 * 6.0))
    );
}

#[test]
fn more_executors_than_the_work_can_use_are_replayed_on_fewer() {
    let executor = |id| json!({ "Event": "SparkListenerExecutorAdded", "Timestamp": 0, "Executor ID": id, "Executor Info": { "Total Cores": 4 } });
    let log = ["2", "3", "4"]
        .map(executor)
        .into_iter()
        .fold(Log::new("job", 0), Log::event)
        .stage("map at job.py:3", &vec![Task::new(120_000, 1); 4])
        .end();
    let finding = &report(&log)["findings"][0];
    assert_has(
        finding["message"].to_string(),
        "on 1 of the 4 executors the run would take hardly any longer",
    );
    assert_eq!(finding["settings"], json!([{ "key": "spark.executor.instances", "value": "1" }]));
}

#[test]
fn each_kind_of_executor_loss_has_its_own_fix() {
    for (reason, fix) in [
        ("Container killed by YARN for exceeding memory limits.", "memoryOverhead"),
        ("Container c was preempted.", "spark.decommission.enabled"),
    ] {
        let lost =
            Task::new(1000, 0).ending(json!({ "Reason": "ExecutorLostFailure", "Loss Reason": reason }));
        let report = one_stage(&lost.after(3));
        assert_eq!(rules_of(&report), ["executor-lost"]);
        assert_has(report["findings"][0]["settings"].to_string(), fix);
    }
}

#[test]
fn a_fix_skips_what_is_set_and_two_fixes_agree() {
    let straggling = Log::new("job", 0)
        .set("spark.speculation", "true")
        .stage("a", &Task::new(30_000, 1000).after(15))
        .end();
    assert_eq!(report(&straggling)["findings"][0]["settings"], json!([]));

    let reading =
        |bytes: u64| Task::new(20_000, 0).with("Shuffle Read Metrics", json!({ "Local Bytes Read": bytes }));
    let job = json!({ "Event": "SparkListenerJobStart", "Stage IDs": [0, 1], "Properties": { "spark.sql.execution.id": "0" } });
    let log = Log::new("job", 0).set("spark.sql.shuffle.partitions", "2").event(job);
    let report = report(
        &log.stage("a at x.py:1", &vec![reading(1 << 30); 2])
            .stage("b at x.py:2", &vec![reading(1 << 32); 2])
            .end(),
    );
    assert_eq!(
        report["findings"][0]["settings"],
        json!([{ "key": "spark.sql.shuffle.partitions", "value": "64" }])
    );
    assert_eq!(report["findings"][0]["settings"], report["findings"][1]["settings"]);
}

#[test]
fn unsampled_memory_is_listed_as_unchecked() {
    let ran = Home::new()
        .pipe(Log::healthy("job", 0).set("spark.executor.memory", "16g").text(), "analyze -")
        .exits(0);
    assert_has(
        ran.stdout,
        "Not checked: oversized-memory (too few memory samples; set spark.executor.metrics.pollingInterval=1s)",
    );
}

#[test]
fn a_task_that_idled_in_a_stage_without_input_is_a_straggler() {
    let without_input = |millis| Task::new(millis, 0).with("Executor CPU Time", json!(14_000_000));
    let tasks = [vec![without_input(600); 15], vec![without_input(14_000)]].concat();
    assert_eq!(rules_of(&one_stage(&tasks)), ["straggler"]);
}

#[test]
fn a_run_that_is_shut_down_in_the_job_it_waits_for_did_not_succeed() {
    let start =
        |job: i64| json!({ "Event": "SparkListenerJobStart", "Job ID": job, "Submission Time": 1000 * job });
    let end = |job: i64, result: Value| json!({ "Event": "SparkListenerJobEnd", "Job ID": job, "Completion Time": 5000, "Job Result": result });
    let shutdown = json!({ "Result": "JobFailed", "Exception": { "Message": "Job 1 cancelled because SparkContext was shut down" } });
    let outcome = |log: Log| {
        let report = Home::new().report_of(log.event(end(1, shutdown.clone())).wait(6000).end().text());
        assert!(!rules_of(&report).contains(&"job-failed"));
        report["outcome"].clone()
    };
    let waiting = || Log::new("orders", 0).event(start(1));
    assert_eq!(outcome(waiting()), "unfinished");
    assert_eq!(
        outcome(waiting().event(start(2)).event(end(2, json!({ "Result": "JobSucceeded" })))),
        "succeeded"
    );
}
