//! What is secret in a log reaches no output, message or state file.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

/// Each `@` stands for the marker.
const STATEMENTS: [&str; 14] = [
    "SELECT * FROM t WHERE a = '@'",
    "SELECT * FROM t WHERE a = \"@\"",
    "-- Monday's report\nSELECT * FROM t WHERE a = '@'",
    "/* it's @ */ SELECT 1 FROM t WHERE a = '@' -- @",
    "select * from t where a = 'it''s @' and b = 'x\\'@'",
    "SELECT * FROM t WHERE a = r'\\@' OR b LIKE '%@%'",
    "SELECT * FROM t WHERE a = 'never closed @",
    "SELECT * FROM t WHERE a IN ('x', '@') AND d = DATE '@'",
    "INSERT INTO t VALUES (1, '@')",
    "CREATE TABLE t USING jdbc OPTIONS (url 'jdbc:mysql://h/db?password=@', password \"@\")",
    "SET spark.redis.auth=@",
    "ALTER TABLE t SET TBLPROPERTIES ('key' = '@')",
    "WITH c AS (SELECT '@' AS a) SELECT * FROM c",
    "MERGE INTO t USING s ON t.a = '@' WHEN MATCHED THEN DELETE",
];

const PLAN_NODES: [&str; 8] = [
    "Filter (isnotnull(email#3) AND (email#3 = @))",
    "Filter email#3 IN (a,@,b)",
    "Filter Contains(email#3, @ and more)",
    "Project [concat(email#3, @) AS label#9, @ AS fixed#10]",
    "SortMergeJoin [concat(a#1, @)], [b#2], Inner, (c#3 = @)",
    "BroadcastNestedLoopJoin BuildRight, Inner, (a#1 LIKE %@%)",
    "FileScan parquet [a#1] Batched: true, DataFilters: [(a#1 = @)], Format: Parquet, PartitionFilters: [(day#2 = @)], PushedFilters: [EqualTo(a,@)]",
    "Execute SaveIntoDataSourceCommand jdbc, Map(url -> jdbc:mysql://h/db, password -> @), Append",
];

const EXCEPTIONS: [&str; 5] = [
    "org.apache.spark.SparkNumberFormatException: [CAST_INVALID_INPUT] The value '@' of the type \"STRING\" cannot be cast",
    "java.lang.NumberFormatException: For input string: \"@\"",
    "java.sql.SQLException: No suitable driver for jdbc:postgresql://etl:@@db/x?password=@",
    "org.apache.spark.api.python.PythonException: Traceback (most recent call last):\n  File \"/app/job.py\", line 3, in f\n    login(\"@\")\nValueError: bad row '@'",
    "org.apache.spark.SparkArithmeticException: [DIVIDE_BY_ZERO] Division by zero.\n== SQL (line 1, position 8) ==\n-- it's\nSELECT a / b FROM t WHERE c = '@'\n       ^^^^^\n",
];

const SETTINGS: [(&str, &str); 6] = [
    ("spark.redis.auth", "@"),
    ("spark.shop.endpoint", "https://host/@"),
    ("spark.executorEnv.PIN", "@"),
    ("spark.driver.extraJavaOptions", "-Dx=@"),
    ("spark.hadoop.fs.s3a.secret.key", "@"),
    ("spark.sql.catalog.lake.credential", "id:@"),
];

/// A run that has the marker in every place where a log holds values.
fn marked_run(marker: &str, start: i64, millis: i64, statement: &str, exception: Option<&str>) -> Log {
    let mark = |text: &str| text.replace("@@", "@\0").replace('@', marker).replace('\0', "@");
    let log = SETTINGS.iter().fold(Log::new("orders", start), |log, (key, value)| log.set(key, &mark(value)));
    let plan = PLAN_NODES.iter().fold(node("Range", &[], vec![]), |child, text| {
        node(&mark(text), &[("number of output rows", 1)], vec![child])
    });
    let log = log
        .begin_query(&mark(statement), plan, 2)
        .stage(&mark(statement), &Task::new(millis, millis).after(15))
        .measured(&[(1, 9)]);
    let Some(exception) = exception.map(mark) else { return log };
    let reason = json!({ "Reason": "ExceptionFailure", "Class Name": "x.Bad", "Description": exception, "Full Stack Trace": exception });
    let result = json!({ "Result": "JobFailed", "Exception": { "Message": exception } });
    let mut log = log.stage("b", &[Task::new(1000, 1).ending(reason)]).end_query();
    let events = log.events.len();
    log.events[events - 2]["Job Result"] = result;
    log.events[events - 1]["errorMessage"] = exception.into();
    log
}

fn marker() -> impl Strategy<Value = String> {
    prop_oneof!["zq[a-z]{6}", "Zq[A-Za-z0-9]{10}", "7[0-9]{9}"]
}

proptest! {
    #![proptest_config(seeded(28))]

    #[test]
    fn a_marker_reaches_no_output_message_or_state_file(
        marker in marker(),
        statement in prop::sample::select(&STATEMENTS[..]),
        exception in prop::sample::select(&EXCEPTIONS[..]),
        padding in prop_oneof![Just(0_usize), Just(3000)],
    ) {
        let statement = statement.replacen(" FROM", &format!("{} FROM", ", column_name".repeat(padding)), 1);
        let fleet = Fleet::new("");
        let home = &fleet.home;
        home.write("ignis.toml", "notify.exception_text = true");
        let run = |marker: &str, millis, exception| marked_run(marker, fleet.next_start(), millis, &statement, exception);
        let usual: Vec<_> = (0..5).map(|_| run(&marker, 1000, None).end_query().end()).collect();
        let slow = run(&format!("{marker}1"), 90_000, None).end_query().end();
        let failed = run(&marker, 1000, Some(exception)).end();
        usual.iter().chain([&slow, &failed]).for_each(|log| home.add(log));
        let running = marked_run(&marker, now() - 5000, 1000, &statement, None).batch("r", 1, 1, Value::Null);
        home.write("logs/app-running.inprogress", running.text());

        let mut said = home.poll_logs();
        let messages = json!(fleet.messages()).to_string();
        prop_assert!(messages.contains("regression") && messages.contains("job-failed"));
        for log in [&slow, &failed] {
            for format in ["terminal", "json", "markdown", "html"] {
                said += &home.run(&format!("analyze logs/{} --all -o {format}", log.id)).exits(1).stdout;
            }
        }
        said += &home.run(&format!("follow logs/{} -o json", failed.id)).stdout;
        said += &home.run(&format!("compare logs/{} logs/{} -o json", usual[0].id, slow.id)).exits(0).stdout;
        assert_lacks([said, messages, home.state_text()].concat(), &marker);
    }
}

#[test]
fn each_statement_and_exception_loses_its_marker() {
    for (statement, exception) in STATEMENTS.iter().zip(EXCEPTIONS.iter().cycle()) {
        for marker in ["zqmarker", "7123456789"] {
            let log = marked_run(marker, 0, 30_000, statement, Some(exception)).end();
            assert_lacks(Home::new().pipe(log.text(), "analyze - --all -o html").exits(1).stdout, marker);
        }
    }
}

#[test]
fn a_known_setting_shows_its_values_and_any_other_only_that_it_changed() {
    let home = Home::new();
    let keys = [
        "spark.databricks.photon.enabled",
        "spark.shop.batchSize",
        "spark.shop.auth",
        "spark.shop.pin",
        "spark.sql.autoBroadcastJoinThreshold",
    ];
    for (name, values) in [
        ("a", ["true", "100", "old-word", "1234", "10m"]),
        ("b", ["false", "200", "new-word", "5678", "10485760"]),
    ] {
        home.write(
            name,
            keys.iter()
                .zip(values)
                .fold(Log::healthy("job", 0), |log, (key, value)| log.set(key, value))
                .text(),
        );
    }
    let said = home.run("compare a b").exits(0).stdout;
    ["photon.enabled", "false", "200", "spark.shop.auth", "spark.shop.pin"]
        .iter()
        .for_each(|word| assert_has(&said, word));
    ["-word", "5678", "autoBroadcast"].iter().for_each(|word| assert_lacks(&said, word));
}

#[test]
fn names_that_sound_like_credentials_are_still_names() {
    let home = Home::new();
    let names = [
        "Basic Sales Report",
        "Basic Inventory Report",
        "Bearer Bonds",
        "token refresh",
        "password-reset-mailer",
    ];
    names.iter().for_each(|name| home.add(&Log::healthy(name, 0)));
    let metrics = home.poll_logs();
    names.iter().for_each(|name| assert_has(&metrics, &format!("\"{name}\"")));
}
