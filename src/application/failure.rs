//! The root cause of a failure, out of an exception's text.

use serde::{Deserialize, Serialize};

use super::{LossCause, StageKey};
use crate::eventlog::event::{EndKind, JobId, QueryId, TaskEnd};
use crate::text::{NAME_LIMIT, scrub};
use crate::units::{Count, Millis};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    OutOfMemory,
    ExecutorLost,
    FetchFailed,
    ResultTooLarge,
    BroadcastFailed,
    MissingFile,
    PermissionDenied,
    DiskFull,
    Connection,
    Python,
    #[default]
    Jvm,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// The exception's class without its package, or Spark's error class.
    pub class: String,
    /// The innermost frame in the user's code.
    pub site: Option<String>,
    /// The exception's own words. They can hold rows of data.
    pub text: String,
}

/// A job or query that failed, and how often it failed this way.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct JobFailure {
    pub failure: Failure,
    pub job: Option<JobId>,
    pub stage: Option<StageKey>,
    pub query: Option<QueryId>,
    pub is_micro_batch: bool,
    pub count: Count,
    /// How long the failed jobs had run.
    pub wall: Millis,
    /// A job that began later succeeded, so the application caught the error.
    pub went_on: bool,
}

impl Failure {
    pub(super) fn of_task(task: &TaskEnd) -> Option<Self> {
        let reason = task.reason.as_ref();
        let description = reason.and_then(|reason| reason.description.as_deref()).unwrap_or_default();
        let named = |cause, class: &str| {
            let text = scrub(description.lines().next().unwrap_or_default(), NAME_LIMIT);
            Self { cause, class: class.to_owned(), site: None, text }
        };
        Some(match task.kind() {
            EndKind::Success | EndKind::Resubmitted | EndKind::Killed => return None,
            EndKind::FetchFailed => named(Cause::FetchFailed, "FetchFailedException"),
            EndKind::ExecutorLost => match LossCause::of(description) {
                Some(LossCause::Heap | LossCause::ContainerLimit) => {
                    named(Cause::OutOfMemory, "ExecutorLostFailure")
                }
                _ => named(Cause::ExecutorLost, "ExecutorLostFailure"),
            },
            EndKind::Failed => match reason.map(|reason| (&reason.stack_trace, &reason.class)) {
                Some((Some(trace), _)) if trace.contains('\n') => Self::parse(trace),
                Some((_, Some(class))) => Self::parse(&format!("{class}: {description}")),
                _ => Self::parse(description),
            },
        })
    }

    pub fn parse(text: &str) -> Self {
        let python = python_exception(text).filter(|(line, _)| !line.starts_with("py4j."));
        let is_python = python.is_some();
        let (line, site) = python.unwrap_or_else(|| jvm_exception(text));
        let (class, words) = split_class(line);
        let fallback = if is_python { Cause::Python } else { Cause::Jvm };
        Self {
            cause: cause_of(line).unwrap_or(fallback),
            class: scrub(class, 100),
            site: site.map(|site| scrub(&site, NAME_LIMIT)),
            text: scrub(words, NAME_LIMIT),
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (self.cause, &self.class, &self.site) == (other.cause, &other.class, &other.site)
    }

    /// The cause, class and call site: everything but the exception's text.
    pub fn headline(&self) -> String {
        let cause = match self.cause {
            Cause::OutOfMemory => "out of memory",
            Cause::ExecutorLost => "a lost executor",
            Cause::FetchFailed => "a shuffle fetch failure",
            Cause::ResultTooLarge => "a result too large for the driver",
            Cause::BroadcastFailed => "a failed broadcast",
            Cause::MissingFile => "a missing file",
            Cause::PermissionDenied => "permission denied",
            Cause::DiskFull => "a full disk",
            Cause::Connection => "a connection error",
            Cause::Python | Cause::Jvm => "",
        };
        let site = self.site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default();
        match (cause, self.class.as_str()) {
            ("", "") => format!("an error{site}"),
            ("", class) => format!("{class}{site}"),
            (cause, "") => format!("{cause}{site}"),
            (cause, class) => format!("{cause} ({class}{site})"),
        }
    }
}

pub fn is_shutdown(text: &str) -> bool {
    text.lines().next().is_some_and(|line| line.contains("SparkContext was shut"))
}

/// Whether a job or query was stopped on purpose: by its user, by adaptive execution or by shutdown.
pub fn is_cancellation(text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default().to_ascii_lowercase();
    let clues = ["cancelled because", "spark_job_cancelled", "operation_canceled", "interruptedexception"];
    let is_about_a_job = (first_line.starts_with("job ") || first_line.contains(": job "))
        && first_line.contains(" cancelled");
    !first_line.contains("due to stage failure")
        && (is_about_a_job || is_shutdown(text) || clues.iter().any(|clue| first_line.contains(clue)))
}

fn cause_of(line: &str) -> Option<Cause> {
    const CLUES: [(Cause, &[&str]); 9] = [
        (Cause::ResultTooLarge, &["spark.driver.maxResultSize"]),
        (
            Cause::BroadcastFailed,
            &["Could not execute broadcast", "Cannot broadcast the table", "memory to build and broadcast"],
        ),
        (Cause::OutOfMemory, &["MemoryError", "exited with code 52", "for exceeding", "OOMKilled"]),
        (Cause::DiskFull, &["No space left on device", "DiskErrorException", "Disk quota exceeded"]),
        (Cause::FetchFailed, &["FetchFailed"]),
        (Cause::ExecutorLost, &["ExecutorLostFailure"]),
        (
            Cause::PermissionDenied,
            &[
                "Permission denied",
                "PermissionError",
                "AccessDenied",
                "AccessControlException",
                "403 Forbidden",
            ],
        ),
        (
            Cause::MissingFile,
            &[
                "FileNotFound",
                "NoSuchFileException",
                "PATH_NOT_FOUND",
                "FILE_NOT_EXIST",
                "Path does not exist",
            ],
        ),
        (
            Cause::Connection,
            &[
                "ConnectException",
                "ConnectionError",
                "ConnectionRe",
                "SocketTimeout",
                "UnknownHost",
                "Connection re",
            ],
        ),
    ];
    CLUES.iter().find(|(_, clues)| clues.iter().any(|clue| line.contains(clue))).map(|(cause, _)| *cause)
}

/// The last line of the last traceback, and the last frame before it that is not a library's.
fn python_exception(text: &str) -> Option<(&str, Option<String>)> {
    const LIBRARIES: [&str; 4] = ["pyspark", "py4j", "site-packages", "lib/python"];
    let (_, traceback) = text.rsplit_once("Traceback (most recent call last):")?;
    let mut site = None;
    for line in traceback.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            return Some((line, site));
        }
        if let Some((path, rest)) =
            line.trim_start().strip_prefix("File \"").and_then(|frame| frame.split_once("\", line "))
            && !LIBRARIES.iter().any(|library| path.contains(library))
        {
            let file = path.rsplit('/').next().unwrap_or(path);
            site = Some(format!("{file}:{}", rest.split(',').next().unwrap_or(rest)));
        }
    }
    None
}

/// The innermost cause, and the first frame from there on that is not a platform's.
fn jvm_exception(text: &str) -> (&str, Option<String>) {
    const PLATFORMS: [&str; 12] = [
        "org.apache.",
        "java.",
        "javax.",
        "jdk.",
        "sun.",
        "scala.",
        "py4j.",
        "io.netty.",
        "io.delta.",
        "com.amazon",
        "com.google.",
        "com.databricks.",
    ];
    let after = |marker| text.rsplit_once(marker).map(|(_, rest)| rest);
    // "Lost task 0.3 in stage 1.0 (TID 4) (host executor 1): the exception"
    let of_task =
        || after("ost recent failure").and_then(|rest| rest.split_once("): ")).map(|(_, rest)| rest);
    let root = after("\nCaused by: ").or_else(of_task).unwrap_or(text).trim_start();
    let site = root.lines().chain(text.lines()).find_map(|line| {
        let (method, file) = line.trim_start().strip_prefix("at ")?.split_once('(')?;
        let method = method.rsplit('/').next()?;
        let is_users = file.contains(':') && !PLATFORMS.iter().any(|platform| method.starts_with(platform));
        is_users.then(|| file.trim_end_matches(')').to_owned())
    });
    (root.lines().next().unwrap_or_default(), site)
}

/// Splits `java.io.IOException: words` or `[ERROR_CLASS] words`.
fn split_class(line: &str) -> (&str, &str) {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._$".contains(c));
    let (head, words) = line.split_once(": ").unwrap_or((line.trim_end_matches(':'), ""));
    match line.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((class, words)) if is_name(class) => (class, words),
        _ if is_name(head) => (head.rsplit('.').next().unwrap_or(head), words),
        _ => ("", line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_error_is_found_inside_the_jvms_wrapping() {
        let failure = Failure::parse(
            "Job aborted due to stage failure: most recent failure: Lost task 0.3 (TID 4) (h executor 1): \
             org.apache.spark.api.python.PythonException: Traceback (most recent call last):\n  \
             File \"/jobs/load.py\", line 12, in parse\n    int(row)\n  \
             File \"/spark/python/lib/pyspark.zip/pyspark/util.py\", line 3, in f\n\
             ValueError: invalid literal: 'bob'\n\n\tat org.apache.spark.X.y(X.scala:1)",
        );
        assert_eq!(failure.headline(), "ValueError at load.py:12");
        assert_eq!(failure.text, "invalid literal: '?'");
    }

    #[test]
    fn the_innermost_jvm_cause_counts() {
        let failure = Failure::parse(
            "org.apache.spark.SparkException: Task failed\n\tat org.apache.spark.X.y(X.scala:1)\n\
             Caused by: java.io.IOException: No space left on device\n\
             \tat java.base/java.io.FileOutputStream.write(FileOutputStream.java:9)\n\
             \tat com.shop.Export.run(Export.scala:77)",
        );
        assert_eq!(failure.headline(), "a full disk (IOException at Export.scala:77)");
    }

    #[test]
    fn cancellations_are_told_from_failures_that_mention_them() {
        assert!(is_cancellation("Job 3 cancelled part of cancelled job group g"));
        assert!(is_cancellation("[SPARK_JOB_CANCELLED] Job 1 cancelled The stage is no longer needed"));
        assert!(!is_cancellation("Job aborted due to stage failure: ValueError: order was cancelled"));
        assert!(!is_cancellation("ValueError: order was cancelled"));
    }
}
