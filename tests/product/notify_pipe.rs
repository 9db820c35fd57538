//! `ignis notify`, against servers that enforce each service's documented limits.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::*;

pub fn slack() -> Server {
    Server::new(|request| {
        let body: Value = request.body.parse().unwrap();
        let fits = |text: &Value, limit| {
            (1..=limit).contains(&text["text"].as_str().unwrap().encode_utf16().count())
        };
        let is_valid = |block: &Value| match block["type"].as_str().unwrap() {
            "header" => fits(&block["text"], 150),
            "section" => fits(&block["text"], 3000) && block["text"]["verbatim"] == true,
            _ => block["elements"]
                .as_array()
                .is_some_and(|elements| elements.len() <= 10 && elements.iter().all(|text| fits(text, 3000))),
        };
        let blocks = body["blocks"].as_array().unwrap();
        if blocks.len() <= 50 && blocks.iter().all(is_valid) {
            Reply::ok("ok")
        } else {
            Reply::Answer(400, String::new(), "invalid_blocks".into())
        }
    })
}

fn teams() -> Server {
    Server::new(|request| {
        let attachment = &request.body.parse::<Value>().unwrap()["attachments"][0];
        let is_card = attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
            && attachment["content"]["version"] == "1.2";
        Reply::status(if is_card && request.body.len() < 20_000 { 202 } else { 413 }, "")
    })
}

/// A report as the Python spark-ignis writes it.
fn python_report(name: &str, message: &str, count: usize) -> String {
    let finding = json!({ "rule": "spill", "severity": "warning", "stage_id": 2, "stage_name": name, "message": message, "recommendation": message });
    format!(
        "{:#}",
        json!({ "app_id": "app-1", "app_name": name, "finding_count": count, "findings": vec![finding; count] })
    )
}

#[test]
fn each_channels_body_matches_its_golden_file() {
    let (home, server) = (Home::new(), HistoryServer::new([Log::skewed("orders", 0)]));
    let report = home
        .run(&format!(
            "analyze {} --app latest --wait 0s --link-url https://history.example.com -o json",
            server.flag()
        ))
        .stdout;
    for (channel, file) in [
        ("slack", "slack.json"),
        ("teams", "teams.json"),
        ("email a@example.com --from b@example.com", "email.txt"),
    ] {
        assert_golden(
            &format!("tests/golden/{file}"),
            &home.pipe(&report, &format!("notify {channel} --dry-run")).exits(0).stdout,
        );
    }
    assert_eq!(home.pipe(&report, "notify webhook --dry-run").json(), report.parse::<Value>().unwrap());
}

#[test]
fn any_number_and_length_of_findings_fits() {
    for (channel, server) in [("slack", slack()), ("teams", teams())] {
        for text in ["<&>", "🔥", "\"", "word "] {
            Home::new()
                .pipe(
                    python_report(&text.repeat(2000), &text.repeat(2000), 60),
                    &format!("notify {channel} {}", server.url),
                )
                .exits(0);
            assert_has(&server.take()[0].body, " more");
        }
    }
}

#[test]
fn a_name_pings_nobody_and_adds_no_header() {
    let (home, report) =
        (Home::new(), python_report("<!channel> <at>all</at> [x](y)\r\nBcc: eve@example.com", "<@U1>", 1));
    let sent = |channel: &str| home.pipe(&report, &format!("notify {channel} --dry-run")).exits(0).stdout;
    assert!(!sent("slack").contains("<!") && !sent("slack").contains("<@"));
    assert!(!sent("teams").contains("<at>") && !sent("teams").contains("\"TextBlock\""));
    assert!(!sent("email a@example.com --from b@example.com").contains("\nBcc:"));
}

#[test]
fn a_clean_run_is_silent_unless_asked_and_a_damaged_one_is_never_clean() {
    let server = slack();
    let home = Home::new().with("IGNIS_SLACK_WEBHOOK", &server.url);
    home.pipe(python_report("job", "", 0), "notify slack").exits(0);
    assert!(server.take().is_empty());
    home.pipe(python_report("job", "", 0), "notify slack --always").exits(0);
    assert_has(&server.take()[0].body, "No issues found");

    let damaged = home.report_of(Log::healthy("job", 0).text() + "{\"Event");
    home.pipe(damaged.to_string(), "notify slack --always").exits(0);
    let body = server.take().remove(0).body;
    assert!(body.contains("Damaged log") && !body.contains("No issues"));
}

#[test]
fn empty_or_invalid_input_is_an_error() {
    for input in ["", "  \n", "Traceback", "{}", "[]", r#"{"app_id":"a","findings":[]} trailing"#] {
        assert_has(Home::new().pipe(input, "notify slack --dry-run").exits(2).stderr, "standard input");
    }
}

#[test]
fn the_text_of_an_exception_is_sent_only_on_request() {
    let home = Home::new();
    let report = home
        .report_of(
            Log::failed(
                "job",
                0,
                "java.lang.IllegalStateException: row 4711 Jane\n\tat com.shop.Load.run(Load.scala:7)",
            )
            .text(),
        )
        .to_string();
    for channel in ["slack", "teams", "webhook", "email a@example.com --from b@example.com"] {
        let sent = home.pipe(&report, &format!("notify {channel} --dry-run")).stdout;
        assert!(sent.contains("IllegalStateException at Load.scala:7") && !sent.contains("Jane"), "{sent}");
        assert_has(
            home.pipe(&report, &format!("notify {channel} --dry-run --exception-text")).stdout,
            "Jane",
        );
    }
}

#[test]
fn a_busy_service_is_asked_again_and_no_error_shows_the_address() {
    let is_busy = AtomicBool::new(true);
    let busy = Server::new(move |_| {
        if is_busy.swap(false, Ordering::Relaxed) {
            Reply::status(429, "Retry-After: 0")
        } else {
            Reply::ok("ok")
        }
    });
    let (home, report) = (Home::new(), python_report("job", "spill", 1));
    home.pipe(&report, &format!("notify slack {}", busy.url)).exits(0);
    assert_eq!(busy.take().len(), 2);

    let echoing = Server::new(|request| Reply::Answer(404, String::new(), request.path.clone().into()));
    for url in [echoing.url.as_str(), "http://127.0.0.1:9", "hooks"] {
        assert!(
            !home.pipe(&report, &format!("notify slack {url}/hunter2")).exits(2).stderr.contains("hunter2")
        );
    }
    assert_eq!(echoing.take().len(), 1);
}
