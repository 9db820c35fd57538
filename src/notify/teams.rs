//! A message as an Adaptive Card for a Teams workflow.

use serde_json::{Value, json};

use super::Message;
use super::message::Item;
use crate::rules::Severity;
use crate::text::{one_line, shorten};

pub const CAPACITY: usize = 8;
/// Teams allows 28 KB by a measure of its own, which a request of 24 KB has exceeded.
const SIZE_LIMIT: usize = 19_000;

pub fn body(message: &Message) -> Value {
    let mut line_limit = 800;
    loop {
        let card = card(message, line_limit);
        if card.to_string().len() <= SIZE_LIMIT || line_limit < 20 {
            return card;
        }
        line_limit = line_limit * 2 / 3;
    }
}

fn card(message: &Message, line_limit: usize) -> Value {
    let (items, rest) = message.first(CAPACITY);
    let mut body = vec![text(&message.title, line_limit, json!({ "size": "Large", "weight": "Bolder" }))];
    body.extend((!message.intro.is_empty()).then(|| text(&message.intro, line_limit, json!({}))));
    body.extend(items.iter().map(|item| container(item, line_limit)));
    body.extend(rest.map(|rest| text(&rest, line_limit, json!({ "isSubtle": true }))));
    let card = json!({ "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "msteams": { "width": "Full" }, "body": body });
    json!({ "type": "message", "attachments": [{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }] })
}

fn container(item: &Item, line_limit: usize) -> Value {
    let colour = match item.severity {
        Some(Severity::Error) => "Attention",
        Some(Severity::Warning) => "Warning",
        Some(Severity::Info) | None => "Default",
    };
    let mut parts = vec![text(&item.heading, line_limit, json!({ "weight": "Bolder", "color": colour }))];
    parts.extend(item.lines.iter().map(|line| text(line, line_limit, json!({}))));
    parts.extend(
        (!item.settings.is_empty())
            .then(|| text(&item.settings.join(" "), line_limit, json!({ "fontType": "Monospace" }))),
    );
    let links = item.links.iter().filter(|(_, url)| url.len() <= line_limit.max(300));
    let actions: Vec<_> =
        links.map(|(label, url)| json!({ "type": "Action.OpenUrl", "title": label, "url": url })).collect();
    parts.extend((!actions.is_empty()).then(|| json!({ "type": "ActionSet", "actions": actions })));
    json!({ "type": "Container", "separator": true, "items": parts })
}

/// A `TextBlock` would read Markdown in its text. A `TextRun` does not.
fn text(text: &str, limit: usize, mut run: Value) -> Value {
    run["type"] = "TextRun".into();
    // Teams acts on mention tags and `{{DATE()}}` even there, so both are broken with a word joiner.
    run["text"] =
        shorten(&one_line(text), limit).replace('<', "<\u{2060}").replace("{{", "{\u{2060}{").into();
    json!({ "type": "RichTextBlock", "spacing": "Small", "inlines": [run] })
}
