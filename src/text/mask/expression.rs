//! The expressions of a plan without their data. Spark prints literals there without quotes, so
//! only what is known to be structure is kept: columns, calls on columns, operators and keywords.

use super::{Masked, push_mask};
use crate::text::NAME_LIMIT;

const KEYWORDS: [&str; 21] = [
    "AND", "OR", "NOT", "IN", "INSET", "LIKE", "RLIKE", "CASE", "WHEN", "THEN", "ELSE", "END", "AS", "as",
    "if", "else", "ASC", "DESC", "NULLS", "FIRST", "LAST",
];
const COMPARISONS: [&str; 10] = ["=", "<=>", "<", "<=", ">", ">=", "!=", "IN", "INSET", "LIKE"];
const ARITHMETIC: [&str; 10] = ["+", "-", "*", "/", "%", "&", "|", "^", "&&", "||"];
const TYPES: [&str; 10] =
    ["int", "bigint", "smallint", "double", "float", "decimal", "string", "date", "timestamp", "boolean"];
const PUNCTUATION: [char; 6] = ['(', ')', '[', ']', ',', ' '];

/// What a plan as a whole tells about words of the form `name#12`.
pub trait Columns {
    /// Whether some operator yields this column. A literal such as `pass#123` only looks like one.
    fn is_defined(&self, column: &str) -> bool;
    /// Whether Spark named the column after a literal, as it does for `SELECT 'text'`.
    fn is_named_after_a_literal(&self, column: &str) -> bool;
}

/// `(email#3 = bob@example.com)` becomes `(email = ‹masked›)`.
pub fn expression(text: &str, columns: &dyn Columns) -> Masked {
    let mut kept = String::new();
    let mut rest = text;
    let mut is_at_a_value = false;
    let mut depth = 0usize;
    // Within the brackets that a literal has opened, nothing is structure.
    let mut literal_depth = None;
    while !rest.is_empty() && kept.len() < 2 * NAME_LIMIT {
        let length = rest.find(PUNCTUATION).unwrap_or(rest.len()).max(1);
        let (word, after) = rest.split_at(length);
        rest = after;
        match word {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if let Some(outer) = literal_depth {
            literal_depth = (depth > outer).then_some(outer);
        } else if word.starts_with(PUNCTUATION) {
            is_at_a_value = (is_at_a_value && word != ")") || (word == "," && depth > 0);
            kept.push_str(word);
        } else if let Some((name, column)) = split_column(word) {
            if columns.is_named_after_a_literal(column) || (is_at_a_value && !columns.is_defined(column)) {
                push_mask(&mut kept);
            } else {
                kept.push_str(name);
            }
        } else if COMPARISONS.contains(&word) || ARITHMETIC.contains(&word) {
            is_at_a_value = true;
            kept.push_str(word);
        } else if is_call(word, after) {
            is_at_a_value = false;
            kept.push_str(word);
        } else if KEYWORDS.contains(&word) || (TYPES.contains(&word) && kept.ends_with(" as ")) {
            kept.push_str(word);
        } else {
            push_mask(&mut kept);
            literal_depth = after.starts_with('(').then_some(depth);
        }
    }
    Masked::new(&kept)
}

/// Of `name#12L` or `name#12.field`: the name, and the name with its id.
fn split_column(word: &str) -> Option<(&str, &str)> {
    let (name, after) = word.split_once('#')?;
    let digits = after.bytes().take_while(u8::is_ascii_digit).count();
    let suffix = &after[digits..];
    let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '.');
    let is_column = is_name && digits > 0 && (matches!(suffix, "" | "L") || suffix.starts_with('.'));
    is_column.then(|| (name, &word[..name.len() + 1 + digits]))
}

/// Spark works out calls on literals beforehand, so a true call has a column or no argument.
fn is_call(word: &str, after: &str) -> bool {
    if !after.starts_with('(') || !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return false;
    }
    let arguments = after.split(')').next().unwrap_or(after);
    arguments == "(" || arguments.contains('#') || word.ends_with("count")
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Known;

    impl Columns for Known {
        fn is_defined(&self, column: &str) -> bool {
            column == "id#1"
        }

        fn is_named_after_a_literal(&self, column: &str) -> bool {
            column == "gold#9"
        }
    }

    #[test]
    fn literals_go_and_structure_stays() {
        for (text, masked) in [
            (
                "(isnotnull(email#3) AND (email#3 = Bob Smith@x.com))",
                "(isnotnull(email) AND (email = ‹masked›))",
            ),
            ("(amt#2 / (id#1L - id#1L))", "(amt / (id - id))"),
            ("(day#9 >= 2026-12-21)", "(day >= ‹masked›)"),
            ("tier#4 IN (gold,a/b,pass#12)", "tier IN (‹masked›)"),
            ("(firm#4 = Acme(UK))", "(firm = ‹masked›)"),
            ("(pin#4 = pass#123)", "(pin = ‹masked›)"),
            ("StartsWith(pin#4, pass#123)", "StartsWith(pin, ‹masked›)"),
            ("cast(id#1 as bigint)", "cast(id as bigint)"),
            ("sum(x#1)#7L", "sum(x)"),
            ("gold#9", "‹masked›"),
            ("(valu\0#174L % 2)", "(‹masked› % ‹masked›)"),
        ] {
            assert_eq!(expression(text, &Known).as_str(), masked);
        }
    }
}
