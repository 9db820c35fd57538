//! What must always be told, and how it shows when it could not be.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

fn rules(changes: &[Value]) -> Vec<&str> {
    changes.iter().map(|change| change["finding"]["rule"].as_str().unwrap()).collect()
}

fn skewed_at(lines: &[u32], start: i64) -> Log {
    let stage =
        |log: Log, line| log.stage(&format!("count at job.py:{line}"), &Task::new(30_000, 30_000).after(15));
    lines.iter().fold(Log::new("orders", start), stage).end()
}

#[test]
fn a_failure_is_told_though_a_later_run_was_read_first() {
    let fleet = Fleet::new("");
    let earlier = FAILED("orders", fleet.next_start());
    fleet.runs(&[HEALTHY, HEALTHY]);
    fleet.home.add(&earlier);
    assert_eq!(rules(&fleet.changes()), ["job-failed"]);
}

#[test]
fn every_failed_run_is_told_and_repeats_share_an_item() {
    let fleet = Fleet::new("");
    assert_eq!(fleet.runs(&[FAILED, FAILED]), ["1 new finding in orders", "1 repeated finding in orders"]);
    (0..3).for_each(|_| fleet.add(FAILED, "orders"));
    assert_eq!(fleet.pass(), ["3 repeated findings in orders"]);
}

#[test]
fn a_failure_is_told_among_any_number_of_costlier_findings() {
    let fleet = Fleet::new("[[notify.route]]\nchannel = 'webhook'\nrules = ['job-failed']");
    let stage = |log: Log, file| {
        log.stage(&format!("count at step_{file}.py:1"), &Task::new(90_000, 90_000).after(7))
    };
    let log = (0..300).fold(Log::new("orders", fleet.next_start()), stage);
    let failure = FAILED("orders", log.clock).events.split_off(4);
    fleet.home.add(&failure.into_iter().fold(log, Log::event));
    assert_eq!(rules(&fleet.changes()), ["job-failed"]);
}

#[test]
fn a_route_for_failures_hears_of_one_that_a_lost_executor_caused() {
    let fleet = Fleet::new("[[notify.route]]\nchannel = 'webhook'\nrules = ['job-failed']");
    let reason = "Container killed by YARN for exceeding memory limits.";
    let lost = Task::new(1000, 0).ending(json!({ "Reason": "ExecutorLostFailure", "Loss Reason": reason }));
    let log = Log::new("orders", fleet.next_start()).stage("a", &vec![lost; 4]);
    let message = format!(
        "Job aborted due to stage failure: Task 0 in stage 0.0 failed 4 times, most recent failure: ExecutorLostFailure (executor 1 exited caused by one of the running tasks) Reason: {reason}"
    );
    let failure = Log::failed("orders", log.clock, &message).events.split_off(4);
    fleet.home.add(&failure.into_iter().fold(log, Log::event));
    assert_has(json!(fleet.changes()).to_string(), "memoryOverhead");
}

#[test]
fn a_second_place_is_told_and_a_line_that_moved_is_not() {
    let fleet = Fleet::new("");
    let told = [&[10][..], &[14], &[14, 80], &[20, 86], &[20, 86]].map(|lines| {
        fleet.home.add(&skewed_at(lines, fleet.next_start()));
        fleet.changes()
    });
    assert_eq!(told.each_ref().map(Vec::len), [1, 0, 1, 0, 0]);
    assert_has(told[2][0].to_string(), "job.py:80");
}

#[test]
fn a_stall_is_told_whether_or_not_it_was_seen_to_begin() {
    for was_watched in [false, true] {
        let fleet = Fleet::new("");
        let stream = (0..20)
            .fold(Log::new("stream", now() - 7_200_000), |log, _| log.batch("r", 1000, 400, Value::Null));
        fleet.home.write("logs/app.inprogress", stream.text());
        if was_watched {
            assert_eq!(fleet.changes(), [Value::Null; 0]);
        }
        fleet.home.write("logs/app.inprogress", stream.batch("r", 1000, 400, Value::Null).text());
        fleet.home.age("logs/app.inprogress", Duration::from_mins(100));
        assert_eq!(rules(&fleet.changes()), ["stream-stalled"], "{was_watched}");
    }
}

#[test]
fn a_message_waits_while_a_teams_flow_is_switched_off() {
    let fleet = Fleet::new("");
    fleet.home.write("ignis.toml", format!("channel.team.teams.url = '{}/teams'", fleet.hook.url));
    fleet.pass();
    let refusal =
        r#"{"error":{"code":"WorkflowTriggerIsNotEnabled","message":"The trigger is not enabled"}}"#;
    *fleet.reply.lock().unwrap() = Reply::Answer(400, String::new(), refusal.into());
    fleet.add(FAILED, "orders");
    fleet.home.try_poll("--log-dir logs --cluster test");
    assert_eq!(metric(&fleet.home.read("metrics.prom"), "ignis_notifications_waiting", "team"), Some(1.0));
    fleet.hook.take();
    *fleet.reply.lock().unwrap() = Reply::ok("");
    fleet.home.poll_logs();
    assert_has(
        &fleet.hook.take().iter().find(|request| request.path == "/teams").unwrap().body,
        "job-failed",
    );
}

#[test]
fn a_dropped_message_shows_on_the_status_page() {
    let slack = Server::new(|_| Reply::Answer(400, String::new(), "invalid_blocks".into()));
    let fleet = Fleet::new(&format!("channel.team.slack.url = '{}'", slack.url));
    fleet.add(FAILED, "orders");
    let service = Service::start(&fleet.home, LOOPBACK);
    until("the loss to show", || service.text("/status").contains("invalid_blocks").then_some(()));
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_shows_in_the_health_check_and_on_the_status_page() {
    let home = Home::new();
    home.poll_logs();
    let service = Service::of(home.limited(&["-f 400"], &format!("{SERVE} {LOOPBACK}")));
    (0..300).for_each(|start| home.add(&Log::skewed(&format!("job-{}", start % 50), start)));
    until("the health check to fail", || (service.status("/healthz") == 503).then_some(()));
    assert_has(service.text("/status"), "The latest pass failed");
}

#[test]
fn a_flood_of_findings_is_summarised_at_once() {
    let slack = crate::notify_pipe::slack();
    let fleet =
        Fleet::new(&format!("notify.messages_per_hour = 2\nchannel.team.slack.url = '{}'", slack.url));
    (0..90).for_each(|number| fleet.add(SKEWED, &format!("job-{number}")));
    let metrics = fleet.home.poll_logs();
    assert_eq!(metric(&metrics, "ignis_notifications_batched_changes", "team"), Some(0.0));
    let [message] = &slack.take()[..] else { panic!("not one message") };
    assert_has(&message.body, "81 new data-skew");
}

#[test]
fn a_refusal_within_an_answer_of_200_is_no_delivery() {
    let teams =
        Server::new(|_| Reply::ok("Microsoft Teams endpoint returned HTTP error 429 with ContextId x"));
    let fleet = Fleet::new(&format!("channel.team.teams.url = '{}'", teams.url));
    fleet.add(FAILED, "orders");
    assert_eq!(metric(&fleet.home.poll_logs(), "ignis_notifications_waiting", "team"), Some(1.0));
}
