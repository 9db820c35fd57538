//! Paths, URLs and table names, without logins, queries and the values of partitions.

use super::MASK;

/// Schemes whose paths name data. The path of any other URL can be a token, as a webhook's is.
const FILE_SYSTEMS: [&str; 16] = [
    "file", "hdfs", "viewfs", "webhdfs", "s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs", "adl",
    "dbfs", "oss", "ofs",
];

pub fn mask(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once(":/") else { return mask_path(text) };
    if !scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == ':' || c == '+') {
        return MASK.to_owned();
    }
    let is_file_system = FILE_SYSTEMS.contains(&scheme.to_ascii_lowercase().as_str());
    let Some(rest) = rest.strip_prefix('/') else {
        // Without a host it is no web address, and Hadoop has file systems of every name.
        return if scheme.contains(':') { MASK.to_owned() } else { format!("{scheme}:/{}", mask_path(rest)) };
    };
    let (login, rest) = match rest.rsplit_once('@') {
        // Azure's `container@account`.
        Some((container, rest)) if is_file_system && super::is_identifier(container) => {
            (format!("{container}@"), rest)
        }
        // The `@` may belong to a password among the parameters.
        Some((before, _)) if before.contains(['?', ';', '=']) => return format!("{scheme}://{MASK}"),
        Some((_, rest)) => (format!("{MASK}@"), rest),
        None => (String::new(), rest),
    };
    let is_host = |c: char| c.is_alphanumeric() || "._-:".contains(c);
    let (host, path) = rest.split_at(rest.find(|c| !is_host(c)).unwrap_or(rest.len()));
    let has_sound_port = host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    match path {
        _ if !has_sound_port => format!("{scheme}://{MASK}"),
        "" | "/" => format!("{scheme}://{login}{host}{path}"),
        _ if is_file_system => format!("{scheme}://{login}{host}{}", mask_path(path)),
        _ => format!("{scheme}://{login}{host}/{MASK}"),
    }
}

/// Everything from the first character that no plain path has is masked.
fn mask_path(path: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " /._-=*$%+~".contains(c);
    let (plain, rest) = path.split_at(path.find(|c| !is_plain(c)).unwrap_or(path.len()));
    if rest.starts_with('@') && !plain.contains('=') {
        return MASK.to_owned();
    }
    let mut kept = plain.split('/').map(mask_partition).collect::<Vec<_>>().join("/");
    if !rest.is_empty() {
        super::push_mask(&mut kept);
    }
    kept
}

/// The value in `column=value` is data, unless it is a date or a part of one.
fn mask_partition(folder: &str) -> String {
    let Some((column, value)) = folder.split_once('=') else { return folder.to_owned() };
    let is_date =
        value.starts_with("20") && value.len() <= 10 && value.chars().all(|c| c.is_ascii_digit() || c == '-');
    let is_part_of_date = value.len() <= 2 && value.chars().all(|c| c.is_ascii_digit() || c == '*');
    if is_date || is_part_of_date { folder.to_owned() } else { format!("{column}={MASK}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_of_data_stay() {
        for place in [
            "spark_catalog.sales.orders",
            "file:/data/orders/dt=2026-12-21/hr=03",
            "hdfs://namenode:8020/data/*.csv",
            "abfss://logs@account.dfs.core.windows.net/spark",
        ] {
            assert_eq!(mask(place), place);
        }
    }

    #[test]
    fn logins_parameters_and_values_go() {
        for (place, masked) in [
            ("s3a://AKID:hun/ter2@bucket/key", "s3a://‹masked›@bucket/key"),
            (
                "wasbs://c@a.blob.core.windows.net/x?sig=hunter2",
                "wasbs://c@a.blob.core.windows.net/x‹masked›",
            ),
            ("https://hooks.example.com/services/hunter2", "https://hooks.example.com/‹masked›"),
            ("jdbc:sqlserver://db:1433;password=hunter2", "jdbc:sqlserver://db:1433/‹masked›"),
            ("jdbc:mysql://db/x?password=a@hunter2", "jdbc:mysql://‹masked›"),
            ("jdbc:oracle:thin:bob/hunter2@db", "jdbc‹masked›"),
            ("/data/email=bob@example.com/x", "/data/email=‹masked›"),
        ] {
            assert_eq!(mask(place), masked);
        }
    }
}
