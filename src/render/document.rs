//! Text with structure, but no format yet. Its strings are plain, and each format escapes them.

use crate::rules::Severity;

#[derive(Debug)]
pub enum Block {
    Title(String),
    Heading(String),
    Paragraph(String),
    /// A paragraph of lesser weight.
    Note(String),
    Warning(String),
    /// ignis's own Markdown, never text from a log.
    Prose(&'static str),
    Bullets(Vec<String>),
    Table(Table),
    /// A numbered fix, with lines to paste.
    Fix {
        number: usize,
        label: String,
        text: String,
        lines: Vec<String>,
    },
}

#[derive(Debug, Default)]
pub struct Table {
    pub header: Vec<&'static str>,
    /// The column that wraps when the table is too wide.
    pub wide_column: usize,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Debug)]
pub struct Cell {
    pub text: String,
    pub severity: Option<Severity>,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        Self { text: text.to_string(), severity: None }
    }

    pub fn of_severity(severity: Severity) -> Self {
        Self { text: severity.to_string(), severity: Some(severity) }
    }
}

pub type Document = Vec<Block>;
