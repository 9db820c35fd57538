//! Rewrites the JSON of format 1, and takes out what its masking let through.
//!
//! Format 1 wrote `?` for what it masked. An apostrophe could turn its mask inside out, so any text
//! from a log that holds a `?` may hold a literal in place of the SQL, and goes whole.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};
use rusqlite::params;
use serde_json::{Map, Value, json};

use crate::spark;
use crate::store::Store;
use crate::store::columns::{Json, Packed, pack, unpack};
use crate::text::mask::{self, MASK, pattern};
use crate::text::{Fingerprint, list};

const ROWS_AT_A_TIME: i64 = 500;

pub fn format_1(store: &Store) -> anyhow::Result<()> {
    rewrite_profiles(store)?;
    rewrite_column(store, "findings", "state", |state| {
        findings_within(state);
        finding_state(state);
    })?;
    rewrite_column(store, "news", "news", |news| {
        findings_within(news);
        if news["finding"]["rule"] == "regression" {
            news["saved"] = Value::Null;
        }
    })?;
    rewrite_column(store, "jobs", "latest", streams)?;
    rewrite_column(store, "outbox", "message", message)?;
    keep_identities_of_watched_logs(store)?;
    reread_misnamed_runs(store)?;
    // They held the plans of running queries unmasked. Their logs are read again from the start.
    Ok(store.db.execute_batch("DELETE FROM checkpoints")?)
}

fn rewrite_profiles(store: &Store) -> anyhow::Result<()> {
    let sql = "SELECT arrival, report, outline FROM profiles WHERE arrival > ? ORDER BY arrival LIMIT ?";
    let mut after = i64::MIN;
    loop {
        let rows: Vec<(i64, Packed<Value>, Packed<Value>)> =
            store.rows(sql, [after, ROWS_AT_A_TIME], |row| row.try_into())?;
        let Some((last, ..)) = rows.last() else { return Ok(()) };
        after = *last;
        for (arrival, Packed(mut report), Packed(mut outline_json)) in rows {
            findings_within(&mut report);
            edit(&mut report, "app_name", |name| mask::name(name).to_string());
            streams(&mut report);
            outline(&mut outline_json);
            store.execute(
                "UPDATE profiles SET report = ?, outline = ? WHERE arrival = ?",
                params![pack(&report)?, pack(&outline_json)?, arrival],
            )?;
        }
    }
}

fn rewrite_column(
    store: &Store,
    table: &str,
    column: &str,
    rewrite: impl Fn(&mut Value),
) -> anyhow::Result<()> {
    for row in store.rows(&format!("SELECT rowid FROM {table}"), [], |row| row.get::<_, i64>(0))? {
        if let Some(Json(mut value)) = store
            .value(&format!("SELECT {column} FROM {table} WHERE rowid = ? AND {column} NOTNULL"), [row])?
        {
            rewrite(&mut value);
            store.execute(
                &format!("UPDATE {table} SET {column} = ? WHERE rowid = ?"),
                params![Json(value), row],
            )?;
        }
    }
    Ok(())
}

/// A rolled log may have lost its first part since, and only its checkpoint knew whose it is.
fn keep_identities_of_watched_logs(store: &Store) -> anyhow::Result<()> {
    for row in store.rows("SELECT rowid FROM checkpoints", [], |row| row.get::<_, i64>(0))? {
        let bytes: Vec<u8> =
            store.value("SELECT reading FROM checkpoints WHERE rowid = ?", [row])?.unwrap_or_default();
        let Ok(checkpoint) = unpack::<Value>(&bytes) else { continue };
        let app = &checkpoint[1]["app"];
        let sql = "SELECT started FROM runs WHERE app_id = ? ORDER BY ended DESC";
        let Some(started) = store.value::<i64>(sql, [app["id"].as_str()])? else { continue };
        let name = mask::name(app["name"].as_str().unwrap_or_default());
        let identity = json!({ "id": app["id"], "attempt": app["attempt"], "name": name, "user": app["user"], "started": started });
        let sql = "UPDATE logs SET notes = json_set(notes, '$.identity', json(?))
                   WHERE (source, key) = (SELECT source, key FROM checkpoints WHERE rowid = ?)";
        store.execute(sql, params![Json(identity), row])?;
    }
    Ok(())
}

/// A run whose job is now named otherwise is read again, so that its history and findings follow.
fn reread_misnamed_runs(store: &Store) -> anyhow::Result<()> {
    let mut runs: Vec<(String, String)> =
        store.rows("SELECT job, app_id FROM runs WHERE app_id != ''", [], |row| row.try_into())?;
    runs.retain(|(job, _)| job.contains("***") || job.contains('?') || mask::name(job).as_str() != job);
    let ids = AhoCorasick::new(runs.iter().map(|(_, app_id)| app_id))?;
    for key in
        store.rows("SELECT key FROM logs WHERE state = 'recorded'", [], |row| row.get::<_, String>(0))?
    {
        if ids.is_match(&key) {
            store.execute(
                "UPDATE logs SET state = 'waiting', is_backlog = 1 WHERE key = ? AND state = 'recorded'",
                [key],
            )?;
        }
    }
    Ok(())
}

fn edit(object: &mut Value, key: &str, change: impl FnOnce(&str) -> String) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        *text = change(text);
    }
}

fn each<'a>(object: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A call site, an operator, a description or a statement.
fn label(text: &str) -> String {
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[a-zA-Z -]+ (?:on|of|by|to|over) `[^`'\x22]*`$"));
    match text {
        _ if OPERATOR.is_match(text) => text.to_owned(),
        _ if text.contains('?') => MASK.to_owned(),
        _ => mask::description(text).to_string(),
    }
}

/// A finding's message, which may stand within a longer line.
fn sentence(text: &str) -> String {
    static SITE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(Stage \d+ \((?:[^']*, )?')(.*)('\): )"));
    static GAP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(came before stage \d+ \()(.*)(\))"));
    static SLOWER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(or executors; the |a new stage, the )(.*?)( took \d.* of task time.*|$)")
    });
    let relabel = |parts: &Captures| format!("{}{}{}", &parts[1], label(&parts[2]), &parts[3]);
    let text = [&SITE, &GAP, &SLOWER]
        .iter()
        .fold(text.to_owned(), |text, place| place.replace(&text, relabel).into_owned());
    without_setting_values(&text)
}

/// The settings are the last of a regression's reasons, and a value can hold any text.
fn without_setting_values(text: &str) -> String {
    static CHANGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"`([^` ]+)` went from (?:(its default|\S+) to (its default|[^\s,]+)(?:,| and |$))?")
    });
    let Some(first) = CHANGE.find(text) else { return text.to_owned() };
    let change = |parts: Captures| {
        let is_shown = |value: &str| value == "its default" || shown_value(&parts[1], value).is_some();
        match parts.get(2).zip(parts.get(3)).map(|(before, after)| (before.as_str(), after.as_str())) {
            Some((before, after)) if is_shown(before) && is_shown(after) => {
                format!("`{}` went from {before} to {after}", &parts[1])
            }
            _ => format!("`{}` changed", mask::name(&parts[1])),
        }
    };
    let changes: Vec<_> = CHANGE.captures_iter(text).map(change).collect();
    format!("{}{}", &text[..first.start()], list(&changes, 3))
}

fn shown_value(key: &str, value: &str) -> Option<String> {
    let (shown, digest) = spark::keep(key, value);
    (digest.is_none() && !value.contains("***")).then(|| shown.to_string())
}

/// Returns each exception's text as it was and as it is now.
fn findings_within(value: &mut Value) -> Vec<(String, String)> {
    match value {
        Value::Object(fields) if fields.contains_key("rule") && fields.contains_key("message") => {
            finding(value).into_iter().collect()
        }
        Value::Object(fields) => fields.values_mut().flat_map(findings_within).collect(),
        Value::Array(items) => items.iter_mut().flat_map(findings_within).collect(),
        _ => Vec::new(),
    }
}

fn finding(finding: &mut Value) -> Option<(String, String)> {
    let quoted = finding["exception_text"].as_str().map(|text| {
        let masked = if text.contains('?') { MASK.to_owned() } else { mask::message(text).to_string() };
        (text.to_owned(), masked)
    });
    if let Some((text, masked)) = &quoted {
        edit(finding, "message", |message| message.replace(text, masked));
        finding["exception_text"] = masked.as_str().into();
    }
    edit(finding, "message", sentence);
    edit(finding, "stage_name", label);
    let unit_of = |name: &str| match name.rsplit('_').next() {
        Some(unit @ ("seconds" | "bytes")) => unit.to_owned(),
        Some("ratio" | "share" | "half" | "hours" | "second") => "number".to_owned(),
        _ => "count".to_owned(),
    };
    let names = finding["evidence"].as_object().into_iter().flat_map(Map::keys);
    finding["evidence_units"] = names.map(|name| (name.clone(), unit_of(name))).collect();
    if finding["message"].as_str().is_some_and(|message| message.starts_with("The run wrote nothing")) {
        finding["kind"] = "no-output".into();
    }
    finding["is_migrated"] = true.into();
    quoted
}

/// Format 1 kept only the mean length of the runs with and without the finding, and claimed a saving
/// after any finding went.
fn finding_state(state: &mut Value) {
    const LASTING_RUNS: u64 = 3;
    let [runs, clean_runs] = ["runs", "clean_runs"].map(|key| state[key].as_u64().unwrap_or(0));
    let mean = |key: &str| state["runs_without"][key].as_f64().unwrap_or(0.0) / clean_runs.max(1) as f64;
    let without =
        json!({ "length": { "wall_seconds": mean("wall_seconds"), "core_seconds": mean("core_seconds") } });
    state["measurements"] = json!({
        "with": vec![json!({ "length": state["run_with"] }); runs.min(LASTING_RUNS) as usize],
        "without": vec![without; clean_runs.min(LASTING_RUNS) as usize],
    });
    if runs < LASTING_RUNS || state["finding"]["rule"] == "regression" {
        state["saved"] = Value::Null;
    }
}

fn streams(run: &mut Value) {
    for stream in each(run, "streams") {
        stream["arriving_rows_per_second"] = stream["input_rows_per_second"].clone();
    }
}

fn message(message: &mut Value) {
    let quoted = findings_within(message);
    for line in each(message, "items").flat_map(|item| each(item, "lines")) {
        let text = line.as_str().unwrap_or_default().to_owned();
        *line = sentence(&quoted.iter().fold(text, |text, (old, new)| text.replace(old, new))).into();
    }
}

fn outline(outline: &mut Value) {
    let settings = outline["settings"].as_object().into_iter().flatten();
    let shown = settings
        .filter_map(|(key, value)| Some((mask::name(key).to_string(), shown_value(key, value.as_str()?)?)));
    outline["settings"] = shown.collect();
    outline["lacks_settings"] = true.into();
    let mut task_times: BTreeMap<String, u64> = BTreeMap::new();
    for stage in each(outline, "stages") {
        edit(stage, "label", label);
        let [time, repeats] = ["task_time", "repeats"].map(|key| stage[key].as_u64().unwrap_or(1));
        let total = task_times.entry(stage["label"].as_str().unwrap_or_default().to_owned()).or_default();
        *total = total.saturating_add(time.saturating_mul(repeats));
    }
    let place = |(label, time): (String, u64)| json!({ "place": Fingerprint::of_shape(&label), "label": label, "task_time": time });
    outline["places"] = task_times.into_iter().map(place).collect();
    for query in each(outline, "queries") {
        edit(query, "description", label);
        for node in each(query, "plan") {
            let is_location = node["operator"] == "Scan" || node["operator"] == "Write";
            let has_keys_only = node["operator"].get("Join").is_some() || node["operator"] == "Exchange";
            edit(node, "detail", |detail| match (is_location, has_keys_only) {
                (true, _) => mask::location(detail).to_string(),
                (_, true) => label(detail),
                _ => String::new(),
            });
        }
    }
}
