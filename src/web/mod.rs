//! What `serve` answers: metrics, health checks, pages and a read-only JSON API.

mod access;
mod pages;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use bytes::Bytes;

pub use access::Access;

use crate::analysis::Policy;
use crate::queries::SourceName;

/// Pages load one style sheet and nothing else: no script, no frame, no other host.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Site {
    pub state_file: PathBuf,
    pub sources: Vec<SourceName>,
    pub channels: Vec<String>,
    pub policy: Policy,
    pub access: Access,
    /// Rendered after each pass, so that a scrape never waits for the state.
    pub metrics: RwLock<Bytes>,
    /// Set when the first pass has ended.
    pub is_ready: AtomicBool,
    /// Why the latest pass failed. It cannot be kept in the state, which may be what failed.
    pub write_error: RwLock<Option<String>>,
}

impl Site {
    fn write_error(&self) -> Option<String> {
        self.write_error.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Everything is also served below `prefix`, for proxies that do not strip it.
pub fn router(site: Arc<Site>, prefix: &str) -> Router {
    let guarded = pages::routes().layer(middleware::from_fn_with_state(site.clone(), access::guard));
    let all = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .merge(guarded)
        .with_state(site);
    let all = match prefix.trim_end_matches('/') {
        "" => all,
        prefix => {
            let home = format!("{prefix}/");
            Router::new()
                .route(prefix, get(Redirect::permanent(&home)))
                .nest(&home, all.clone())
                .fallback_service(all)
        }
    };
    all.layer(middleware::map_response(harden))
}

async fn metrics(State(site): State<Arc<Site>>) -> Response {
    let text = site.metrics.read().unwrap_or_else(PoisonError::into_inner).clone();
    ([(header::CONTENT_TYPE, crate::metrics::CONTENT_TYPE)], text).into_response()
}

async fn health(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match site.write_error() {
        None => (StatusCode::OK, "ok\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "the state file cannot be written\n"),
    }
}

async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    if site.is_ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the first pass is under way\n")
    }
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
