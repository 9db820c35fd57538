//! Logging in to Azure Storage.

use std::sync::Arc;

use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};

use super::Login;
use crate::source::SourceSettings;

pub const ADVICE: &str = "Run `az login`, set AZURE_CLIENT_ID, AZURE_CLIENT_SECRET and AZURE_TENANT_ID, set \
    AZURE_STORAGE_ACCOUNT_KEY, or run with a managed identity; it needs the role Storage Blob Data Reader";

/// `authority` is `container@account.dfs.core.windows.net`, or a container alone.
pub fn logins(authority: &str, settings: &SourceSettings) -> anyhow::Result<Vec<Login>> {
    let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
    let builder = MicrosoftAzureBuilder::from_env()
        .with_container_name(container)
        .with_retry(super::retries())
        .with_http_connector(super::listing::TolerantConnector);
    let options = super::options::<Key>(settings)?;
    let mut builder =
        options.into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    if let Some((account, _)) = host.split_once('.') {
        builder = builder.with_account(account);
        // Taking the endpoint from the address makes sovereign clouds work too.
        if builder.get_config_value(&Key::Endpoint).is_none() {
            builder = builder.with_endpoint(format!("https://{}", host.replacen(".dfs.", ".blob.", 1)));
        }
    }
    let login = |description: &str, builder: MicrosoftAzureBuilder| {
        anyhow::Ok(Login { description: description.to_owned(), store: Arc::new(builder.build()?) })
    };
    let is_set = |key| builder.get_config_value(key).is_some_and(|value| value != "false" && value != "auto");
    let keys = [
        Key::AccessKey,
        Key::Token,
        Key::SasKey,
        Key::ClientSecret,
        Key::FederatedTokenFile,
        Key::UseEmulator,
        Key::SkipSignature,
        Key::CredentialType,
        Key::UseAzureCli,
    ];
    if keys.iter().any(is_set) {
        return Ok(vec![login("the Azure credentials that are set", builder)?]);
    }
    Ok(vec![
        login("`az login`", builder.clone().with_use_azure_cli(true))?,
        login("the managed identity", builder)?,
    ])
}
