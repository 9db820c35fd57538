//! Pages. The templates escape every string; only charts, which are made here, go in as markup.

pub mod charts;
mod plan;
mod run;

use askama::Template;

pub use run::{RunPage, Site};

use super::document::Block;

pub const STYLE: &str = include_str!("../../../templates/style.css");

/// What the frame around every page needs.
pub struct Frame {
    pub title: String,
    /// The way from this page to the top of the site, such as `../`. `None` for a file that stands alone.
    pub root: Option<&'static str>,
}

/// A page that is just a document.
#[derive(Template)]
#[template(path = "document.html")]
pub struct DocumentPage {
    pub frame: Frame,
    pub blocks: Vec<Block>,
}

/// The pieces of a text, each with whether it stood between backticks.
pub fn code_spans(text: &str) -> Vec<(bool, &str)> {
    match text.matches('`').count() % 2 {
        0 => text.split('`').enumerate().map(|(index, piece)| (index % 2 == 1, piece)).collect(),
        _ => vec![(false, text)],
    }
}
