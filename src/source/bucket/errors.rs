//! The clients' errors run to hundreds of characters. These are the parts that a person needs.

use std::error::Error as _;

use object_store::Error;

use crate::http::explain;

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split(end).next()?.trim()).filter(|found| !found.is_empty())
}

/// The service's status, code and message, or else the innermost cause.
pub fn brief(error: &Error) -> String {
    let text = explain(error);
    let status = between(&text, "status code: ", ":");
    let details = [
        between(&text, "<Code>", "<"),
        between(&text, "<Message>", "<").and_then(|message| message.split("RequestId:").next()),
    ];
    if status.is_some() {
        return [status].into_iter().chain(details).flatten().map(str::trim).collect::<Vec<_>>().join(", ");
    }
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or(text, explain)
}

/// Whether other credentials could help.
pub fn is_about_login(error: &Error) -> bool {
    let text = explain(error).to_ascii_lowercase();
    matches!(error, Error::Unauthenticated { .. } | Error::PermissionDenied { .. })
        || ["status code: 401", "status code: 403", "token", "credential", "'az", "azure cli"]
            .iter()
            .any(|clue| text.contains(clue))
}

/// Whether the object is in Glacier or in Azure's archive tier.
pub fn is_archived(error: &Error) -> bool {
    let code = explain(error);
    between(&code, "<Code>", "<")
        .is_some_and(|code| ["InvalidObjectState", "BlobArchived", "BlobBeingRehydrated"].contains(&code))
}
