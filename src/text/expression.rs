//! Plan text without its data. Spark prints literals in plans unquoted, so no pattern can find
//! them. Instead only what is known to be structure is kept: columns, functions and keywords.

const KEYWORDS: [&str; 36] = [
    "AND",
    "OR",
    "NOT",
    "IN",
    "INSET",
    "LIKE",
    "CASE",
    "WHEN",
    "THEN",
    "ELSE",
    "END",
    "AS",
    "as",
    "if",
    "else",
    "ASC",
    "DESC",
    "NULLS",
    "FIRST",
    "LAST",
    "Inner",
    "Cross",
    "LeftOuter",
    "RightOuter",
    "FullOuter",
    "LeftSemi",
    "LeftAnti",
    "BuildLeft",
    "BuildRight",
    "SinglePartition",
    "ENSURE_REQUIREMENTS",
    "REPARTITION_BY_NUM",
    "REPARTITION_BY_COL",
    "coalesced",
    "skewed",
    "local",
];

/// Names that Spark puts before `=`, as in `keys=[...]`.
const LABELS: [&str; 7] = ["key", "keys", "functions", "output", "limit", "orderBy", "skew"];

/// `(email#3 = bob@example.com)` becomes `(email = ?)`. Stops soon after `limit` bytes of output.
pub fn without_literals(text: &str, limit: usize) -> String {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_structure = |c: char| "()[],=<>!*%+ ".contains(c);
    let mut kept = String::new();
    let mut rest = text.split(", [plan_id=").next().unwrap_or(text);
    while let Some(first) = rest.chars().next().filter(|_| kept.len() < limit) {
        if is_structure(first) {
            kept.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        }
        let length = rest.find(|c| !is_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
        let (word, after) = rest.split_at(length);
        rest = after;
        if let Some(id) =
            word.strip_prefix('#').map(|_| after).or(after.strip_prefix('#').filter(|_| is_word(first)))
            && id.starts_with(|c: char| c.is_ascii_digit())
        {
            kept.push_str(word.trim_start_matches('#'));
            rest = id.trim_start_matches(is_word);
        } else if KEYWORDS.contains(&word)
            || (after.starts_with('(') && first.is_ascii_alphabetic())
            || (after.starts_with('=') && LABELS.contains(&word))
        {
            kept.push_str(word);
        } else if kept.trim_end().ends_with('?') {
            kept.truncate(kept.trim_end().len());
        } else {
            kept.push('?');
        }
    }
    kept
}

/// The text without the ids that Spark gives to columns and plans anew in every query.
pub fn without_ids(text: &str) -> String {
    let text = text.split(", [plan_id=").next().unwrap_or(text);
    let pieces = text.split('#').map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_control_character_before_an_id_is_no_column() {
        assert_eq!(without_literals("(valu\0#174L % 2)", 200), "(? % ?)");
    }

    #[test]
    fn literals_go_and_structure_stays() {
        let clean = |text| without_literals(text, 200);
        assert_eq!(
            clean("(isnotnull(email#3) AND (email#3 = Bob Smith@example.com))"),
            "(isnotnull(email) AND (email = ?))"
        );
        assert_eq!(clean("[k#4L], [id#1L], Inner"), "[k], [id], Inner");
        assert_eq!(clean("(day#9 >= 2026-12-21)"), "(day >= ?)");
        assert_eq!(clean("hashpartitioning(k#4L, 16), [plan_id=40]"), "hashpartitioning(k, ?)");
        assert_eq!(clean("(keys=[], functions=[sum(x#1)#7L])"), "(keys=[], functions=[sum(x)])");
    }
}
