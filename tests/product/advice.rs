//! Advice follows from what the log shows, and failures are traced to their cause.

use ignis::spark::{self, Kind};
use ignis::units::Bytes;
use serde_json::{Value, json};

use crate::support::*;

const GIB: u64 = 1 << 30;

fn first_finding(log: Log) -> Value {
    let report = Home::new().report_of(log.end().text());
    assert!(report["finding_count"] != 0, "{report:#}");
    report["findings"][0].clone()
}

/// As `KEY=VALUE KEY=VALUE`.
fn settings(finding: &Value) -> String {
    let setting = |setting: &Value| {
        format!("{}={}", setting["key"].as_str().unwrap(), setting["value"].as_str().unwrap())
    };
    finding["settings"].as_array().unwrap().iter().map(setting).collect::<Vec<_>>().join(" ")
}

fn reading(millis: i64, bytes: u64) -> Task {
    Task::new(millis, 0)
        .with("Shuffle Read Metrics", json!({ "Local Bytes Read": bytes, "Total Records Read": bytes / 100 }))
}

fn shuffled(id: i64) -> Value {
    let metrics = [("shuffle records written", id), ("records read", id + 1)];
    node(
        "Exchange hashpartitioning(k#1, 200), ENSURE_REQUIREMENTS",
        &metrics,
        vec![node("Range", &[], vec![])],
    )
}

/// A query whose join has one hot partition, on the left side or the right.
fn skewed_join(kind: &str, is_left_hot: bool, is_grouped: bool) -> Value {
    let join = node(
        &format!("SortMergeJoin [k#1], [k#2], {kind}"),
        &[("number of output rows", 1)],
        vec![shuffled(10), shuffled(20)],
    );
    let plan = if is_grouped {
        node("HashAggregate(keys=[k#1], functions=[count(1)])", &[], vec![join])
    } else {
        join
    };
    let (hot, cold) = if is_left_hot { (11, 21) } else { (21, 11) };
    let tasks = [vec![reading(1000, 1 << 20); 15], vec![reading(60_000, 200 << 20)]].concat();
    let rows = [(1, 2_000_000), (hot - 1, 2_200_000), (hot, 2_200_000), (cold - 1, 50_000), (cold, 50_000)];
    first_finding(
        Log::new("job", 0).begin_query("save", plan, 1).stage("a", &tasks).measured(&rows).end_query(),
    )
}

fn after_loss(log: Log, reason: &str) -> Value {
    let lost = Task::new(1000, 0).ending(json!({ "Reason": "ExecutorLostFailure", "Loss Reason": reason }));
    first_finding(log.stage("a", &lost.after(3)))
}

#[test]
fn adaptive_execution_is_offered_only_for_a_side_that_it_can_split() {
    assert_has(settings(&skewed_join("LeftOuter", true, false)), "skewedPartitionThresholdInBytes");
    for kind in ["LeftOuter", "LeftSemi", "LeftAnti", "FullOuter"] {
        assert_eq!(settings(&skewed_join(kind, false, false)), "", "{kind}");
    }
    assert_has(settings(&skewed_join("Inner", true, true)), "forceOptimizeSkewedJoin=true");
}

#[test]
fn the_setting_that_is_in_force_is_the_one_to_raise() {
    let initial = "spark.sql.adaptive.coalescePartitions.initialPartitionNum";
    let spilling = vec![reading(60_000, GIB).with("Disk Bytes Spilled", json!(GIB)); 8];
    let plan = node(
        "Sort [k#1 ASC]",
        &[("spill size", 1)],
        vec![node("Exchange hashpartitioning(k#1, 8), ENSURE_REQUIREMENTS", &[], vec![])],
    );
    let log = Log::new("job", 0)
        .set(initial, "8")
        .begin_query("save", plan, 1)
        .stage("a", &spilling)
        .measured(&[(1, 9)])
        .end_query();
    let advised = settings(&first_finding(log));
    assert_has(&advised, initial);
    assert_lacks(advised, "spark.sql.shuffle.partitions");
}

#[test]
fn every_bound_on_the_executors_is_lowered_together() {
    let executor = |id| json!({ "Event": "SparkListenerExecutorAdded", "Timestamp": 0, "Executor ID": id, "Executor Info": { "Total Cores": 4 } });
    let log = Log::new("job", 0)
        .set("spark.dynamicAllocation.enabled", "true")
        .set("spark.executor.instances", "4")
        .set("spark.dynamicAllocation.minExecutors", "4");
    let log = ["2", "3", "4"].map(executor).into_iter().fold(log, Log::event);
    let advised = settings(&first_finding(log.stage("map at job.py:3", &vec![Task::new(120_000, 1); 4])));
    ["instances=", "minExecutors="].iter().for_each(|key| assert_has(&advised, key));
}

#[test]
fn an_empty_heap_is_not_grown_and_a_moment_of_collection_is_no_finding() {
    let collecting = |millis| vec![Task::new(millis, 1).with("JVM GC Time", json!(millis / 2)); 4];
    let mut log = Log::new("job", 0).set("spark.executor.memory", "30g").stage("a", &collecting(120_000));
    log.events
        .iter_mut()
        .for_each(|event| event["Task Executor Metrics"] = json!({ "JVMHeapMemory": 2 * GIB }));
    assert_lacks(settings(&first_finding(log)), "spark.executor.memory");
    assert_eq!(
        Home::new().report_of(Log::new("job", 0).stage("a", &collecting(800)).end().text())["finding_count"],
        0
    );
}

#[test]
fn overhead_is_raised_from_what_is_in_force() {
    let python_on_kubernetes = Log::new("job", 0)
        .set("spark.master", "k8s://https://k")
        .set("spark.kubernetes.resource.type", "python");
    let finding = after_loss(
        python_on_kubernetes.set("spark.executor.memory", "16g"),
        "The executor with id 1 exited with exit code 137(SIGKILL, possible container OOM). termination reason: OOMKilled",
    );
    let value = settings(&finding).strip_prefix("spark.executor.memoryOverhead=").map(str::to_owned).unwrap();
    let size = Kind::Size(Bytes(1)).parse(&value);
    assert!(matches!(size, Some(spark::Value::Size(size)) if size > Bytes::gib(16).times(0.4)), "{value}");
}

#[test]
fn exit_reasons_are_read_as_their_systems_write_them() {
    let command = "/bin/bash -c java -XX:OnOutOfMemoryError='kill %p' org.apache.spark.executor.YarnCoarseGrainedExecutorBackend";
    for (reason, said, unsaid) in [
        (format!("Container from a bad node: c on host: h. Exit status: 134. Diagnostics: line 1: 77 Aborted {command}"), "crash", "heap"),
        ("Container from a bad node: c on host: h. Exit status: 143. Diagnostics: Container killed on request. Exit code is 143".into(), "heap", "crash"),
        ("Container from a bad node: c on host: h. Exit status: 137. Diagnostics: # java.lang.OutOfMemoryError: Java heap space\n# -XX:OnOutOfMemoryError=\"kill -9 %p\"".into(), "heap", "crash"),
        ("The executor with id 1 exited. The API gave the following brief reason: Evicted\nThe API gave the following message: The node was low on resource: ephemeral-storage.".into(), "disk", "preempt"),
    ] {
        let finding = after_loss(Log::new("job", 0), &reason);
        let words = format!("{} {}", finding["message"], finding["recommendation"]).to_lowercase();
        assert_has(&words, said);
        assert_lacks(finding["message"].to_string(), unsaid);
    }
}

#[test]
fn the_memory_that_ran_out_is_told_apart() {
    let failure = |exception: &str| {
        Home::new().report_of(Log::failed("job", 0, exception).text())["findings"][0].clone()
    };
    assert_has(settings(&failure("java.lang.OutOfMemoryError: Java heap space")), "spark.driver.memory");
    let gpu = failure(
        "Job aborted due to stage failure: Task 0 in stage 0.0 failed 4 times, most recent failure: Lost task 0.3: com.nvidia.spark.rapids.jni.GpuSplitAndRetryOOM: GPU OutOfMemory\n\tat com.nvidia.spark.rapids.RmmRapidsRetryIterator.split(RmmRapidsRetryIterator.scala:458)",
    );
    assert_has(gpu["message"].to_string(), "GPU");
    assert_lacks(gpu["recommendation"].to_string() + &settings(&gpu), "RmmRapids");
}

#[test]
fn a_plan_that_is_not_understood_is_listed_as_unchecked() {
    let plan = node("PhotonTomorrowExec", &[("rows", 1)], vec![]);
    let log = Log::new("job", 0)
        .begin_query("save", plan, 1)
        .stage("a", &vec![Task::new(60_000, 1); 4])
        .measured(&[(1, 9)])
        .end_query()
        .end();
    assert_has(Home::new().pipe(log.text(), "analyze -").stdout, "PhotonTomorrow");
}

#[test]
fn a_larger_heap_is_not_offered_where_it_cures_nothing() {
    for (exception, fix) in [
        ("java.lang.OutOfMemoryError: Metaspace", "A larger heap will not help"),
        ("java.lang.OutOfMemoryError: unable to create native thread", "A larger heap will not help"),
        ("java.lang.OutOfMemoryError: Requested array size exceeds VM limit", "2 GiB"),
        ("java.io.FileNotFoundException: /mnt/shuffle_1 (Too many open files)", "ulimit"),
        ("java.lang.ClassNotFoundException: com.shop.Job", "--jars"),
    ] {
        let finding = &Home::new().report_of(Log::failed("job", 0, exception).text())["findings"][0];
        assert_has(finding["recommendation"].to_string(), fix);
        assert_eq!(settings(finding), "");
    }
}

#[test]
fn an_error_that_a_library_raised_twice_points_to_the_users_line() {
    let traceback = "Traceback (most recent call last):
  File \"/env/site-packages/pandas/core/indexes/base.py\", line 3805, in get_loc
  File \"pandas/_libs/hashtable_class_helper.pxi\", line 7089, in get_item
KeyError: 'amount'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File \"/app/job.py\", line 12, in total
    return frame['amount'].sum()
  File \"/env/site-packages/pandas/core/frame.py\", line 4102, in __getitem__
KeyError: 'amount'";
    let report = Home::new().report_of(Log::failed("job", 0, traceback).text());
    assert_has(report["findings"][0]["message"].to_string(), "KeyError at job.py:12: amount");
}

#[test]
fn a_preemption_that_cost_next_to_nothing_is_only_info() {
    let lost = Task::new(1000, 0)
        .ending(json!({ "Reason": "ExecutorLostFailure", "Loss Reason": "Container c was preempted." }));
    let tasks = [vec![lost], vec![Task::new(60_000, 1); 100]].concat();
    assert_eq!(first_finding(Log::new("job", 0).stage("a", &tasks))["severity"], "info");
}
