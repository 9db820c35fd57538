//! Baselines, missing runs and `compare`, on real runs of one job where Spark can make them.

use serde_json::Value;

use crate::support::*;

const HOUR: i64 = 3_600_000;

fn series(name: &str) -> String {
    repository(&format!("tests/logs/series/{name}.zstd")).display().to_string()
}

fn add(home: &Home, name: &str) {
    std::fs::copy(series(name), home.path(&format!("logs/{name}"))).unwrap();
}

fn regressions(home: &Home, job: &str) -> Vec<Value> {
    let runs = home.run(&format!("history {job} --state state.db -o json")).exits(0).json();
    let findings = runs.as_array().unwrap().iter().flat_map(|run| run["findings"].as_array().unwrap());
    findings.filter(|finding| finding["rule"] == "regression").cloned().collect()
}

#[test]
fn each_cause_is_named() {
    let causes = [
        ("more-data", "4.0x the input, at the usual cost per row", "same input"),
        (
            "plan-change",
            "on the same input: the broadcast join on `product_id` became a sort-merge join; `spark.sql.autoBroadcastJoinThreshold` went from 10m to -1",
            "x the input",
        ),
        ("settings-change", "`spark.sql.files.maxPartitionBytes` went from", "join"),
        ("fewer-cores", "fewer executor cores (2 instead of 8)", "join"),
        ("skew", "new skew", "went from"),
        ("retries", "retries of 48 failed tasks", "skew"),
        ("no-output", "wrote nothing", "usual time"),
    ];
    for (variant, said, unsaid) in causes {
        let home = Home::new();
        (1..=6).for_each(|number| add(&home, &format!("usual-{number}")));
        add(&home, variant);
        assert_eq!(metric(&home.poll_logs(), "ignis_job_findings", "regression"), Some(1.0), "{variant}");
        let [regression] = &regressions(&home, "sales-rollup")[..] else { panic!("{variant}") };
        assert_has(regression["message"].as_str().unwrap(), said);
        assert!(!regression["message"].to_string().contains(unsaid), "{regression}");
    }
}

#[test]
fn the_summary_of_a_pass_tells_of_a_regression() {
    let home = Home::new();
    (1..=6).for_each(|number| add(&home, &format!("usual-{number}")));
    home.poll_logs();
    add(&home, "more-data");
    assert_has(&home.try_poll("--log-dir logs --cluster test").exits(0).stdout, "sales-rollup: regression");
}

#[test]
fn the_order_of_arrival_does_not_matter_and_no_cost_is_counted_twice() {
    let read_in = |order: [&str; 6]| {
        let home = Home::new();
        for name in order {
            add(&home, name);
            home.poll_logs();
        }
        home.run("history sales-rollup --state state.db -o json").json()
    };
    let forwards = read_in(["usual-1", "usual-2", "usual-3", "usual-4", "usual-5", "skew"]);
    assert_eq!(forwards, read_in(["skew", "usual-3", "usual-5", "usual-1", "usual-4", "usual-2"]));
    assert_eq!(rules_of(&forwards[0]), ["data-skew", "regression"]);
    let excess =
        forwards[0]["core_seconds"].as_f64().unwrap() - forwards[1]["core_seconds"].as_f64().unwrap();
    assert!(forwards[0]["avoidable_core_seconds"].as_f64().unwrap() <= excess * 1.05);
}

#[test]
fn late_executors_and_a_new_spark_are_named() {
    let home = Home::new();
    (0..5).for_each(|run| home.add(&Log::healthy("job", run * 10_000)));
    let mut late = Log::new("job", 100_000);
    late.events[0]["Spark Version"] = "4.0.0".into();
    late.events[3]["Timestamp"] = 130_000.into();
    home.add(&late.wait(30_000).stage("count at job.py:10", &Task::new(1000, 1000).after(15)).end());
    home.poll_logs();
    assert_has(
        regressions(&home, "job")[0]["message"].to_string(),
        "executors arrived 30.0 s later; Spark went from 3.5.1 to 4.0.0",
    );
}

#[test]
fn a_noisy_job_is_left_alone() {
    let home = Home::new();
    for (seconds, run) in [60, 95, 70, 120, 55, 85, 130, 65, 110, 140, 58, 125].into_iter().zip(0..) {
        home.add(
            &Log::new("noisy", run * 200_000).stage("a", &vec![Task::new(seconds * 1000, 1000); 4]).end(),
        );
    }
    home.poll_logs();
    assert_eq!(regressions(&home, "noisy"), [Value::Null; 0]);
}

#[test]
fn a_job_is_missed_only_while_its_source_is_current_and_it_is_not_running() {
    // Every day for three weeks, and the last run 40 hours ago.
    let start = |day: i64| now() - 40 * HOUR - day * 24 * HOUR;
    let (home, server) =
        (Home::new(), HistoryServer::new((0..21).map(|day| Log::healthy("daily", start(day)))));
    let missing = |flags: &str| {
        home.try_poll(&format!("{} {flags}", server.flag()));
        metric(&home.read("metrics.prom"), "ignis_job_findings", "missing-run")
    };
    (0..7).for_each(|_| assert_eq!(missing("--budget 0s"), None));
    server.fail("/", Reply::status(401, ""));
    assert_eq!(missing(""), None);
    server.mend();
    assert_eq!(missing(""), Some(1.0));
    let latest = Log::healthy("daily", now());
    server.put(latest.clone().unfinished(), None);
    assert_eq!(missing(""), None);
    server.put(latest, None);
    assert_eq!(missing(""), None);
}

#[test]
fn compare_explains_and_gates() {
    let home = Home::new();
    let compare = |after: &str, flags: &str| {
        home.run(&format!("compare {} {} {flags}", series("usual-2"), series(after)))
    };
    assert_golden("tests/golden/comparison.md", &compare("plan-change", "-o markdown").exits(0).stdout);
    assert_eq!(
        compare("plan-change", "-o json --max-slowdown 20%").exits(1).json()["findings_gained"][0]["rule"],
        "missed-broadcast"
    );
    let same = compare("usual-3", "-o json --max-slowdown 20%").exits(0).json();
    assert!(
        same["setting_changes"].as_array().unwrap().is_empty()
            && same["plan_changes"].as_array().unwrap().is_empty()
    );
    home.run(&format!("compare {} {} --max-slowdown 500%", series("usual-2"), case("job-failed.fault")))
        .exits(1);
}

#[test]
fn compare_finds_applications_by_id_in_the_state_a_server_or_a_directory() {
    let (home, logs) = (Home::new(), [Log::skewed("job", 0), Log::healthy("job", 99_000)]);
    logs.iter().for_each(|log| home.add(log));
    home.poll_logs();
    let server = HistoryServer::new(logs.clone());
    for source in ["--state state.db", "--log-dir logs", &server.flag()] {
        let comparison =
            home.run(&format!("compare {} {} -o json {source}", logs[0].id, logs[1].id)).exits(0).json();
        assert_eq!(comparison["findings_lost"][0]["rule"], "data-skew");
    }
}
