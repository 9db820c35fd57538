//! Passes during which something breaks.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn a_dead_source_stops_no_other_and_uses_up_no_retries() {
    let faults = [
        Reply::Hang,
        Reply::Reset,
        Reply::status(503, "Retry-After: 0"),
        Reply::status(401, ""),
        Reply::Cut("[{}, {}]".into()),
        Reply::ok("<html>"),
    ];
    let (home, server) = (Home::new(), HistoryServer::new([Log::healthy("remote", 0)]));
    home.add(&Log::healthy("local", 0));
    let sources = format!("{} --log-dir logs", server.flag());
    for fault in faults {
        server.fail("/", fault);
        home.try_poll(&format!("{sources} --timeout 500ms")).exits(2);
        let metrics = home.read("metrics.prom");
        assert_eq!((analyzed(&metrics), metric(&metrics, "ignis_source_up", "")), (1.0, Some(1.0)));
    }
    server.fail("/logs", Reply::status(401, ""));
    (0..7).for_each(|_| drop(home.try_poll(&sources).exits(2)));
    server.mend();
    assert_eq!(analyzed(&home.poll(&sources)), 2.0);
}

#[test]
fn a_failed_download_is_never_recorded_and_recovers_by_itself() {
    let log = Log::skewed("job", 0);
    let whole = zip(&[(&log.id, log.text().as_bytes())]);
    let faults = [
        Reply::Hang,
        Reply::Reset,
        Reply::Trickle,
        Reply::status(429, ""),
        Reply::status(503, ""),
        Reply::status(404, ""),
        Reply::status(403, ""),
        Reply::Cut(whole.clone()),
        Reply::ok(&whole[..whole.len() - 30]),
        Reply::ok(zip(&[])),
        Reply::ok(""),
        Reply::ok(zip(&[(&log.id, log.clone().unfinished().text().as_bytes())])),
    ];
    std::thread::scope(|scope| {
        for fault in faults {
            let (home, server) = (Home::new(), HistoryServer::new([log.clone()]));
            scope.spawn(move || {
                server.fail("/logs", fault);
                let metrics = home.poll(&format!("{} --timeout 3s", server.flag()));
                assert_eq!(
                    (analyzed(&metrics), metric(&metrics, "ignis_source_errors_total", "")),
                    (0.0, Some(1.0))
                );
                server.mend();
                assert_eq!(analyzed(&home.poll(&server.flag())), 1.0);
            });
        }
    });
}

#[test]
fn an_overloaded_server_is_left_alone() {
    let (home, server) = (Home::new(), HistoryServer::new((0..40).map(|start| Log::healthy("job", start))));
    server.fail("/logs", Reply::status(503, ""));
    home.try_poll(&server.flag()).exits(2);
    assert!(server.downloads() <= 12);
    server.fail("/logs", Reply::status(429, "Retry-After: 600"));
    home.try_poll(&server.flag()).exits(2);
    assert!(server.downloads() <= 2);
    home.try_poll(&server.flag()).exits(2);
    assert!(server.server.take().is_empty());
}

#[test]
fn a_bucket_that_hangs_or_refuses_is_a_dead_source() {
    for fault in [Reply::Hang, Reply::Reset, Reply::status(429, ""), Reply::status(503, "")] {
        let bucket = Server::new(move |_| fault.clone());
        let home = Home::new()
            .with("AWS_ENDPOINT_URL", &bucket.url)
            .with("AWS_ACCESS_KEY_ID", "id")
            .with("AWS_SECRET_ACCESS_KEY", "key");
        assert_has(
            home.try_poll("--log-dir s3://logs/spark --timeout 200ms").exits(2).stderr,
            "tried the access key",
        );
    }
}

#[test]
fn a_damaged_newer_or_foreign_state_file_is_refused_and_left_untouched() {
    let home = Home::new();
    (0..20).for_each(|start| home.add(&Log::skewed("job", start)));
    home.poll_logs();
    let sound = std::fs::read(home.path("state.db")).unwrap();
    let altered = |at: usize, bytes: &[u8]| [&sound[..at], bytes, &sound[at + bytes.len()..]].concat();
    let (version_at, owner_at) = (60, 68);
    let files = [
        (b"not a database, though long enough to have a header".repeat(9), "damaged"),
        (altered(sound.len() / 2, &[0xff; 9000]), "damaged"),
        (sound[..sound.len() / 2].to_vec(), "damaged"),
        (altered(version_at, &[0, 0, 0, 99]), "a newer ignis"),
        (altered(owner_at, &[0; 4]), "another program's"),
    ];
    for (content, reason) in files {
        home.write("state.db", &content);
        assert_has(home.try_poll("--log-dir logs").exits(2).stderr, reason);
        assert!(std::fs::read(home.path("state.db")).unwrap() == content);
    }
}

/// A limit on the size of files makes writes fail as a full disk does.
#[test]
fn a_full_disk_fails_the_pass_and_loses_nothing() {
    let home = Home::new();
    home.poll_logs();
    (0..200).for_each(|start| home.add(&Log::skewed(&format!("job-{}", start % 50), start)));
    let ran = home.run_limited(&["-f 200"], "poll --state state.db --log-dir logs --cluster test").exits(2);
    assert_has(ran.stderr, "state file");
    assert_eq!(analyzed(&home.poll_logs()), 200.0);

    let before = home.read("metrics.prom");
    home.run_limited(
        &["-f 64"],
        "poll --state state.db --log-dir logs --cluster test --textfile metrics.prom",
    )
    .exits(2);
    assert!(home.read("metrics.prom") == before && !home.path("metrics.prom.tmp").exists());
}

#[test]
fn a_hundred_kills_lose_no_run_and_no_notification() {
    const KILLS: u32 = 100;
    let hook = Server::new(|_| Reply::ok("ok"));
    let home = Home::new().with("IGNIS_WEBHOOK_URL", &hook.url).with("TMPDIR", "tmp");
    home.write("tmp/.keep", "");
    home.write("ignis.toml", "notify.messages_per_hour = 1000");
    let name = |number: u32| {
        format!("job-{}{}", char::from(b'a' + (number / 26) as u8), char::from(b'a' + (number % 26) as u8))
    };
    home.poll_logs();
    home.add(&Log::skewed(&name(KILLS), 0));
    let began = Instant::now();
    home.poll_logs();
    let pass = began.elapsed().max(Duration::from_millis(1));

    for number in 0..KILLS {
        home.add(&Log::skewed(&name(number), 0));
        let mut child = home
            .command("poll --state state.db --log-dir logs --cluster test --textfile metrics.prom")
            .spawn()
            .unwrap();
        // Steps of the golden ratio cover the pass evenly, from its start to a little past its end.
        std::thread::sleep(pass.mul_f64((f64::from(number) * 0.618).fract() * 1.2));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let is_idle = |metrics: &String| {
        ["ignis_notifications_waiting", "ignis_notifications_batched_changes"]
            .iter()
            .all(|name| metric(metrics, name, "") == Some(0.0))
    };
    let metrics = until("the outbox to drain", || Some(home.poll_logs()).filter(is_idle));
    assert_eq!(analyzed(&metrics), f64::from(KILLS + 1));
    assert_eq!(metric(&metrics, "ignis_findings_total", ""), Some(f64::from(KILLS + 1)));

    // A message in flight at a kill may come twice, but no change is in two different messages.
    let messages: BTreeSet<String> = hook.take().into_iter().map(|request| request.body).collect();
    let changes = messages
        .iter()
        .flat_map(|body| body.parse::<serde_json::Value>().unwrap()["changes"].as_array().unwrap().clone());
    let mut told: Vec<String> = changes.map(|change| change["job"].as_str().unwrap().to_owned()).collect();
    told.sort();
    assert_eq!(told, (0..=KILLS).map(name).collect::<Vec<_>>());
    assert_eq!(std::fs::read_dir(home.path("tmp")).unwrap().count(), 1);
}

#[test]
fn logs_that_never_download_do_not_make_their_server_dead() {
    let broken = (0..3).map(|start| Log { id: format!("broken-{start}"), ..Log::healthy("job", start) });
    let (home, server) = (Home::new(), HistoryServer::new(broken.chain([Log::healthy("job", 9)])));
    server.fail("broken", Reply::ok(zip(&[])));
    (0..4).for_each(|_| drop(home.poll(&server.flag())));
    server.downloads();
    assert_eq!(
        (metric(&home.poll(&server.flag()), "ignis_source_up", ""), server.downloads()),
        (Some(1.0), 0)
    );
}
