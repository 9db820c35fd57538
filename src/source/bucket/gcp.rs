//! Logging in to Google Cloud Storage.

use std::sync::Arc;

use anyhow::Context;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};

use super::Login;
use crate::source::SourceSettings;

pub const ADVICE: &str = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS to a service \
    account's key file, or run with Workload Identity; for federated logins set GOOGLE_BEARER_TOKEN";

pub fn logins(bucket: &str, settings: &SourceSettings) -> anyhow::Result<Vec<Login>> {
    let builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(bucket)
        .with_retry(super::retries())
        .with_http_connector(super::listing::TolerantConnector);
    let options = super::options::<GoogleConfigKey>(settings)?;
    let builder = options.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let description =
        "Google's default credentials (a key file, gcloud's login, and last the metadata server)".to_owned();
    let store = Arc::new(builder.build().with_context(|| format!("tried {description}"))?);
    Ok(vec![Login { description, store }])
}
