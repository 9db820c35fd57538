//! Keeps one odd key from failing a whole listing.
//!
//! `object_store` gives up on a listing in which any key has an empty, `.` or `..` part or a control
//! character, and it has no setting for that. So such entries are taken out of the answer first.

use std::sync::LazyLock;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use regex::bytes::{Captures, Regex};

use crate::text::one_line;

/// An object or folder in a listing by S3, Google or Azure, with its key.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    let of = |element: &str, key: &str| format!("<{element}>.*?<{key}>([^<]*)</{key}>.*?</{element}>");
    let entries =
        [of("Contents", "Key"), of("CommonPrefixes", "Prefix"), of("Blob", "Name"), of("BlobPrefix", "Name")];
    Regex::new(&format!("(?s){}", entries.join("|"))).expect("the pattern is valid")
});
/// What has to be in a listing for any of its keys to be odd.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<(?:Key|Prefix|Name)>[^<]*(?://|\./|/\.|&#|[\x00-\x1f\x7f])").expect("the pattern is valid")
});

#[derive(Debug)]
pub struct TolerantConnector;

impl HttpConnector for TolerantConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Tolerant(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Tolerant(HttpClient);

#[async_trait::async_trait]
impl HttpService for Tolerant {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request
            .uri()
            .query()
            .is_some_and(|query| query.contains("list-type=") || query.contains("comp=list"));
        let response = self.0.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let listing = body.bytes().await?;
        let body =
            if SUSPECT.is_match(&listing) { without_odd_keys(&listing).into() } else { listing.into() };
        Ok(HttpResponse::from_parts(head, body))
    }
}

fn without_odd_keys(listing: &[u8]) -> Vec<u8> {
    let keep_if_sound = |entry: &Captures| {
        let key =
            String::from_utf8_lossy(entry.iter().skip(1).flatten().next().map_or(&[], |key| key.as_bytes()));
        let has_control_character = ["&#x0", "&#x1", "&#x9", "&#xA", "&#xD", "&#9;", "&#10;", "&#13;"]
            .iter()
            .any(|code| key.contains(code));
        if object_store::path::Path::parse(&key).is_ok() && !has_control_character {
            return entry[0].to_vec();
        }
        tracing::warn!("left out the object {}, whose key cannot be asked for", one_line(&key));
        Vec::new()
    };
    ENTRY.replace_all(listing, keep_if_sound).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_odd_keys_go() {
        let listing = |keys: &[&str]| {
            keys.iter()
                .map(|key| format!("<Contents><Key>{key}</Key><Size>1</Size></Contents>"))
                .collect::<String>()
        };
        let odd = listing(&["a/app-1", "a//b", "a/../b", "a/./b", "a/b&#xA;", "a/app-2"]);
        assert!(SUSPECT.is_match(odd.as_bytes()));
        assert_eq!(without_odd_keys(odd.as_bytes()), listing(&["a/app-1", "a/app-2"]).as_bytes());
    }
}
