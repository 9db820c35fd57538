//! A message as Slack's blocks. One block over its limit makes Slack refuse them all.

use serde_json::{Value, json};

use super::Message;
use super::message::Item;
use crate::rules::Severity;
use crate::text::one_line;

pub const CAPACITY: usize = 10;
const HEADER_LIMIT: usize = 150;
const LINK_LIMIT: usize = 1000;

pub fn body(message: &Message) -> Value {
    let (items, rest) = message.first(CAPACITY);
    let mut blocks = vec![
        json!({ "type": "header", "text": { "type": "plain_text", "text": escape(&message.title, HEADER_LIMIT), "emoji": false } }),
    ];
    blocks.extend((!message.intro.is_empty()).then(|| section(escape(&message.intro, 2000))));
    for item in items {
        blocks.push(section(item_text(item)));
        let links = item.links.iter().filter(|(_, url)| url.len() < LINK_LIMIT);
        let links: Vec<_> = links
            .map(|(label, url)| {
                markup(format!("<{}|{}>", url.replace('&', "&amp;").replace('|', "%7C"), escape(label, 100)))
            })
            .collect();
        blocks.extend((!links.is_empty()).then(|| json!({ "type": "context", "elements": links })));
    }
    blocks.extend(rest.map(|rest| json!({ "type": "context", "elements": [markup(rest)] })));
    json!({ "text": escape(&message.title, 300), "mrkdwn": false, "blocks": blocks, "unfurl_links": false })
}

/// At most 3,000 characters: a heading of 300, lines that share 2,200, and 400 of code.
fn item_text(item: &Item) -> String {
    let icon = match item.severity {
        Some(Severity::Error) => ":red_circle: ",
        Some(Severity::Warning) => ":warning: ",
        Some(Severity::Info) => ":information_source: ",
        None => "",
    };
    let room = 2200 / item.lines.len().max(1);
    let lines: String = item.lines.iter().map(|line| format!("\n{}", escape(line, room))).collect();
    let code = if item.settings.is_empty() {
        String::new()
    } else {
        format!("\n```{}```", escape(&item.settings.join(" ").replace('`', "'"), 400))
    };
    format!("{icon}*{}*{lines}{code}", escape(&item.heading, 300))
}

fn section(text: String) -> Value {
    json!({ "type": "section", "text": markup(text) })
}

/// `verbatim` stops Slack from turning `@name`, `#channel` and addresses into mentions and links.
fn markup(text: String) -> Value {
    json!({ "type": "mrkdwn", "text": text, "verbatim": true })
}

/// Slack measures the escaped text, in UTF-16 units.
fn escape(text: &str, limit: usize) -> String {
    let (mut escaped, mut length) = (String::new(), 0);
    let mut buffer = [0; 4];
    for c in one_line(text).chars() {
        let piece = match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            // Slack has no escape for these, so their look-alikes stand in.
            '*' => "∗",
            '~' => "∼",
            _ => c.encode_utf8(&mut buffer),
        };
        length += piece.encode_utf16().count();
        if length >= limit {
            return escaped + "…";
        }
        escaped.push_str(piece);
    }
    escaped
}
