//! Logging in to S3. `object_store` knows no profiles or SSO, so AWS's own chain does that part.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};

use super::Login;
use crate::source::SourceSettings;

pub const ADVICE: &str = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE (after `aws sso login`), \
    or run with a role; it needs s3:ListBucket and s3:GetObject";

const REFRESH_BEFORE_EXPIRY: Duration = Duration::from_secs(300);
const CHAIN_TIMEOUT: Duration = Duration::from_secs(15);

fn builder(bucket: &str, settings: &SourceSettings) -> anyhow::Result<AmazonS3Builder> {
    let own = super::options::<Key>(settings)?;
    // A source with its own keys must not be sent the session token of the environment's.
    let has_own_keys = own.iter().any(|(key, _)| *key == Key::AccessKeyId);
    let of_environment = std::env::vars_os().filter_map(|(name, value)| {
        let key: Key =
            name.to_str().filter(|name| name.starts_with("AWS_"))?.to_ascii_lowercase().parse().ok()?;
        Some((key, value.into_string().ok()?))
            .filter(|(key, value)| !(value.is_empty() || has_own_keys && *key == Key::Token))
    });
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_retry(super::retries())
        .with_http_connector(super::listing::TolerantConnector);
    Ok(of_environment.chain(own).fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}

fn endpoint_of(builder: &AmazonS3Builder) -> Option<String> {
    builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint))
}

pub async fn logins(
    bucket: &str,
    settings: &SourceSettings,
    region: Option<String>,
) -> anyhow::Result<Vec<Login>> {
    let mut builder = builder(bucket, settings)?;
    let region = region.or_else(|| builder.get_config_value(&Key::Region));
    let description = if builder.get_config_value(&Key::SkipSignature).is_some_and(|skip| skip == "true") {
        "without credentials".to_owned()
    } else if settings.aws_profile.is_none() && builder.get_config_value(&Key::AccessKeyId).is_some() {
        "the access key that is set".to_owned()
    } else {
        let profile = settings.aws_profile.clone().or_else(|| std::env::var("AWS_PROFILE").ok());
        let config = load_chain(settings.aws_profile.as_deref(), region.clone()).await;
        if let Some(region) = config.region() {
            builder = builder.with_region(region.to_string());
        }
        if let Some(endpoint) = config.endpoint_url().filter(|_| endpoint_of(&builder).is_none()) {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(provider) = config.credentials_provider() {
            builder = builder.with_credentials(Arc::new(Chain { provider, cached: None.into() }));
        }
        match profile {
            Some(profile) => format!("the AWS profile {profile}"),
            None => "AWS's default chain (environment, profile, web identity, container, instance role)"
                .to_owned(),
        }
    };
    if let Some(region) = region {
        builder = builder.with_region(region);
    }
    // Whoever wrote http:// means it.
    if endpoint_of(&builder).is_some_and(|endpoint| endpoint.starts_with("http://")) {
        builder = builder.with_allow_http(true);
    }
    Ok(vec![Login { description, store: Arc::new(builder.build()?) }])
}

async fn load_chain(own_profile: Option<&str>, region: Option<String>) -> aws_config::SdkConfig {
    let of_profile = own_profile
        .iter()
        .fold(ProfileFileRegionProvider::builder(), |provider, name| provider.profile_name(*name));
    // The default chain would ask the instance's metadata for the region, which takes seconds elsewhere.
    let regions = RegionProviderChain::first_try(region.map(aws_config::Region::new));
    let region = regions.or_else(of_profile.build()).or_else("us-east-1").region().await;
    let loader = aws_config::defaults(aws_config::BehaviorVersion::latest()).region(region.clone());
    let Some(name) = own_profile else { return loader.load().await };
    // Named in full, since the default chain would let keys in the environment win.
    let context = ProviderConfig::without_region().with_region(region);
    let credentials =
        ProfileFileCredentialsProvider::builder().configure(&context).profile_name(name).build();
    loader.profile_name(name).credentials_provider(credentials).load().await
}

/// If `error` says that the bucket is in another region: the same login, there.
pub async fn logins_in_right_region(bucket: &str, settings: &SourceSettings, error: &str) -> Vec<Login> {
    let find = async {
        let clues = ["redirect", "Redirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraint"];
        clues.iter().find(|clue| error.contains(*clue))?;
        let named = error.split_once("<Region>").and_then(|(_, rest)| rest.split_once('<'));
        let region = match named {
            Some((region, _)) => region.to_owned(),
            None => {
                let endpoint = endpoint_of(&builder(bucket, settings).ok()?);
                let url = format!(
                    "{}/{bucket}",
                    endpoint.as_deref().unwrap_or("https://s3.amazonaws.com").trim_end_matches('/')
                );
                let client = reqwest::Client::builder()
                    .redirect(reqwest::redirect::Policy::none())
                    .timeout(CHAIN_TIMEOUT);
                let response = client.build().ok()?.head(url).send().await.ok()?;
                response.headers().get("x-amz-bucket-region")?.to_str().ok()?.to_owned()
            }
        };
        logins(bucket, settings, Some(region)).await.ok()
    };
    find.await.unwrap_or_default()
}

/// AWS's chain keeps no cache of its own.
#[derive(Debug)]
struct Chain {
    provider: SharedCredentialsProvider,
    cached: tokio::sync::Mutex<Option<(Credentials, SystemTime)>>,
}

#[async_trait::async_trait]
impl CredentialProvider for Chain {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |source: Box<dyn std::error::Error + Send + Sync>| {
            object_store::Error::Unauthenticated { path: "S3".into(), source }
        };
        let mut cached = self.cached.lock().await;
        let now = SystemTime::now();
        let (credentials, _) = match cached.take().filter(|(_, refresh_at)| now < *refresh_at) {
            Some(fresh) => cached.insert(fresh),
            None => {
                let loaded = tokio::time::timeout(CHAIN_TIMEOUT, self.provider.provide_credentials()).await;
                let loaded = loaded.map_err(|error| failed(error.into()))?.map_err(|error| match error {
                    CredentialsError::CredentialsNotLoaded(_) => {
                        failed("no credentials were found there".into())
                    }
                    other => failed(other.into()),
                })?;
                // Keys from a file have no expiry, but the file may be rewritten.
                let refresh_at = loaded
                    .expiry()
                    .map_or(now + REFRESH_BEFORE_EXPIRY, |expiry| expiry - REFRESH_BEFORE_EXPIRY);
                cached.insert((loaded, refresh_at))
            }
        };
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
