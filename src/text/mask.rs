//! Hides credentials and SQL literals.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex};

pub const MASK: &str = "***";

/// Words that make a setting's value a secret, compared without case or punctuation.
const SECRET_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
    "azuresas",
];

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns in the source are valid")
}

/// A user with a password in any URL, or a token in a web address. `container@account` is neither.
static URL_USER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(://)[^ /:@"']*:[^ "']*@|(:(?:thin|oci):)[^ /@]+/[^ @]+@|(https?://)[^ /:@"']+@"#)
});

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"((?i-u:pass(?:word|wd|phrase)|pwd|secret|token|signature|[?&]sig|authorization|",
        r"(?:api|access|account|private|secret)[._-]?key(?:[._-]?id)?|account\.key\.[a-z0-9.-]+)",
        r#"\\?["']? *(?:=|:|->) *(?i-u:bearer |basic |token )?|(?i-u:credentials?)(?: *= *|["']: ?)|"#,
        r"(?-u:\b)(?:Bearer|Basic) |--(?:password|token|secret|api-key) )",
        // A bare value may hold any punctuation, so it runs to the next space or separator.
        r#"(\\?"[^"]*"|'[^']*'|\{[^}]*\}|[^ \t\r\n&;"']+)"#,
    ))
});

static KNOWN_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:AKIA|ASIA)[0-9A-Z]{16}|dapi[0-9a-f]{32}|(?:xox[abpr]-|gh[ps]_)[0-9A-Za-z-]{10,}|",
        r"eyJ[0-9A-Za-z_-]+\.[0-9A-Za-z_-]+\.[0-9A-Za-z_-]*|hooks\.slack\.com/[0-9A-Za-z/]+|",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
    ))
});

static SQL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)(?i-u:\bselect\b).*(?i-u:\bfrom\b)|",
        r"(?i-u:\b(?:(?:insert|merge)\s+(?:into|overwrite)|delete\s+from|update\s+[a-z0-9_.`]+\s+set|",
        r"where\s+[a-z0-9_.`]+\s*(?:[=<>]|in\b|like\b)|(?:create|alter|replace)\s+table))",
    ))
});

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)(?-u:\B)'(?:[^'\\]|\\.|'')*(?:'|$)"));

static SQL_LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?s)'(?:[^'\\]|\\.|'')*(?:'|$)|"(?:[^"\\]|\\.)*(?:"|$)|(?-u:\b)[0-9][0-9.]*(?-u:\b)"#)
});

/// Most strings are plain names, and compiling a pattern costs more than reading a small log.
/// So each pattern runs only on text that holds one of its clues, in any case.
struct Clues(LazyLock<AhoCorasick>);

macro_rules! clues {
    ($words:expr) => {{
        static CLUES: Clues = Clues(LazyLock::new(|| {
            AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build($words)
                .expect("a few words fit an automaton")
        }));
        &CLUES
    }};
}

impl Clues {
    fn are_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

/// Masks passwords in URLs, `key=value` secrets and tokens of well-known shapes.
pub fn credentials(text: &str) -> Cow<'_, str> {
    let assigned = clues!([
        "pass",
        "pwd",
        "secret",
        "token",
        "credential",
        "signature",
        "sig=",
        "api",
        "access",
        "account",
        "private",
        "bearer ",
        "basic ",
        "authoriz"
    ]);
    let prefixes =
        clues!(["akia", "asia", "dapi", "xox", "ghp_", "ghs_", "eyj", "hooks.slack", "-----begin"]);
    let steps = [
        (text.contains('@'), &URL_USER, "${1}${2}${3}***@"),
        (text.contains(['=', ':', ' ']) && assigned.are_in(text), &ASSIGNMENT, "${1}***"),
        (prefixes.are_in(text), &KNOWN_TOKEN, MASK),
    ];
    let steps = steps.into_iter().filter(|(applies, ..)| *applies);
    steps.fold(Cow::Borrowed(text), |text, (_, pattern, with)| {
        pattern.replace_all(&text, with).into_owned().into()
    })
}

/// Masks every literal of a SQL statement, and quoted values other than paths in other text.
pub fn literals(text: &str) -> Cow<'_, str> {
    let verbs = clues!(["select", "insert", "merge", "delete", "update", "where", "table"]);
    if text.contains(char::is_whitespace) && verbs.are_in(text) && SQL.is_match(text) {
        return SQL_LITERAL.replace_all(text, "?");
    }
    if !text.contains('\'') {
        return Cow::Borrowed(text);
    }
    QUOTED.replace_all(text, |quoted: &Captures| match &quoted[0] {
        path if path.starts_with("'/") || path.contains(":/") => path.to_owned(),
        _ => "'?'".to_owned(),
    })
}

fn letters_of(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// Whether a setting's value must be hidden, to judge by its key. It errs towards hiding.
pub fn may_be_secret(key: &str) -> bool {
    let key = letters_of(key);
    clues!(SECRET_WORDS).are_in(&key) || key.ends_with("key") || key.ends_with("pass")
}

/// Whether a setting certainly holds a credential in clear. It errs towards silence.
pub fn is_leak(key: &str, value: &str) -> bool {
    let is_placeholder = value.len() < 6
        || value.starts_with(['*', '/', '$', '{', '<', '['])
        || value.contains("REDACTED")
        || value.parse::<f64>().is_ok();
    if is_placeholder {
        return false;
    }
    let names_a_secret = || {
        let letters = letters_of(key);
        let endings =
            ["password", "passwd", "secret", "secretkey", "secretaccesskey", "token", "apikey", "privatekey"];
        endings.iter().any(|ending| letters.ends_with(ending))
            || (letters.ends_with("pwd") && !letters.ends_with("envpwd"))
            || key.contains("fs.azure.account.key.")
            || (key.contains("fs.azure.sas.") && value.contains("sig="))
    };
    let embeds = |marker: &str| {
        value.contains(marker)
            && value.split_once(marker).is_some_and(|(_, rest)| rest.starts_with(char::is_alphanumeric))
    };
    // A user name alone is masked to be safe, but is no certain leak.
    (value.contains('@') && URL_USER.captures(value).is_some_and(|found| found.get(3).is_none()))
        || (value.contains('=') && ["assword=", "pwd=", "&sig=", "?sig="].into_iter().any(embeds))
        // Hadoop logs a thousand settings, so most keys are dismissed before they are copied.
|| (clues!(["passw", "pwd", "secret", "token", "key", ".sas."]).are_in(key) && names_a_secret())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_wherever_they_hide() {
        for text in [
            "jdbc:postgresql://bob:hunter2@db/orders",
            "s3a://AKID:hun/ter2hunter2@bucket/key",
            "jdbc:oracle:thin:bob/hunter2@db",
            "jdbc:sqlserver://db;user=bob;Password=hunter2;x=1",
            "https://a.blob.core.windows.net/c?sv=1&sig=hunter2",
            "Authorization: Bearer hunter2",
            r#"{"api_key": "hunter2 with spaces"}"#,
            "-Dfs.azure.account.key.a.dfs.core.windows.net=hunter2",
            "job.py --password hunter2",
            r#""password" : "hunter2""#,
            r#"{\"password\":\"hunter2\"}"#,
            "authorization: token hunter2",
            "token:  Bearer hunter2",
            "https://hunter2@git.example.com/x",
            "password=a(b),hunter2",
            "Map(password -> hunter2, user -> bob)",
        ] {
            let masked = credentials(text);
            assert!(!masked.contains("hunter2") && masked.contains(MASK), "{masked}");
        }
        assert_eq!(credentials("id AKIAABCDEFGHIJKLMNOP."), "id ***.");
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "abfss://logs@account.dfs.core.windows.net/spark",
            "reduceByKey at job.py:42",
            "token-cache 2026-12-21",
            "bob's job isn't late",
            "No such file: '/data/orders.csv'",
        ] {
            assert_eq!(literals(&credentials(text)), text);
        }
    }

    #[test]
    fn sql_loses_its_literals() {
        let sql = r#"SELECT a1 FROM t WHERE ssn = '12''3' AND id IN (42, 7.5) AND n = "bob" AND x = 'cut"#;
        assert_eq!(literals(sql), "SELECT a1 FROM t WHERE ssn = ? AND id IN (?, ?) AND n = ? AND x = ?");
        assert_eq!(literals("The value 'bob' cannot be cast"), "The value '?' cannot be cast");
    }

    #[test]
    fn only_certain_leaks_are_called_leaks() {
        assert!(is_leak("spark.hadoop.fs.azure.account.key.a.dfs.core.windows.net", "abcdef=="));
        assert!(is_leak("spark.db.url", "jdbc:mysql://db/x?password=hunter2"));
        assert!(!is_leak("spark.db.password", "*********(redacted)"));
        assert!(!is_leak("yarn.resourcemanager.delegation.token.max-lifetime", "604800000"));
        assert!(!is_leak("spark.db.password", "{{secrets/scope/key}}"));
    }
}
