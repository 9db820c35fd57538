//! SQL without its values. Keywords, names and operators stay; literals and comments go.

use std::sync::LazyLock;

use regex::Regex;
use sqlparser::dialect::SparkSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace, Word};

use super::{location, mentions_a_secret, pattern, push_mask};

static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?s)^[ \t\r\n(]*(?:--|/\*|(?i-u:(?:select|values|explain)\b))|",
        r"(?i-u:\bselect\b).*(?i-u:\bfrom\b)|",
        r"(?i-u:\b(?:(?:insert|merge|copy)\s+(?:into|overwrite)|delete\s+from|update\s+[\w.`]+\s+set\b|",
        r"with\s+\w+\s+as\s*\(|values\s*\(|call\s+[\w.]+\(|set\s+[\w.:-]+\s*=|add\s+(?:jar|file|archive)|",
        r"where\s+[\w.`]+\s*(?:[=<>!]|(?:in|like|between)\b)|execute\s+immediate|",
        r"(?:create|alter|replace)\s+(?:table|view|temp|temporary|or|function|external|global|user)\b))",
    ))
});

/// Where a statement begins within `text`.
pub fn start(text: &str) -> Option<usize> {
    if !text.contains([' ', '\t', '\n', '(', '*']) {
        return None;
    }
    STATEMENT.find(text).map(|found| found.start())
}

/// Whether `text` is a statement that compares or lists values, and not just words such as
/// "Select customers from Europe".
pub fn has_values(text: &str) -> bool {
    text.contains(['=', '<', '>', '(', '\'', '"']) && start(text).is_some()
}

pub fn mask(text: &str) -> String {
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&SparkSqlDialect {}, text)
        .with_unescape(false)
        .tokenize_with_location_into_buf(&mut tokens);
    let tokens: Vec<Token> = tokens.into_iter().map(|token| token.token).collect();
    let mut statement = Statement::default();
    let is_sure = (0..tokens.len()).all(|index| {
        let before = index.checked_sub(1).map(|before| &tokens[before]);
        statement.add(before, &tokens[index], tokens.get(index + 1))
    });
    if !is_sure || outcome.is_err() {
        push_mask(&mut statement.kept);
    }
    statement.kept.trim().to_owned()
}

#[derive(Default)]
struct Statement {
    kept: String,
    /// The latest word, other than a masked one, in lower case.
    last_word: String,
    /// `SET key=value` takes its value without quotes.
    is_set_command: bool,
}

impl Statement {
    /// Adds `token`. False if it is no longer certain what is a literal, so that the rest must go.
    fn add(&mut self, before: Option<&Token>, token: &Token, after: Option<&Token>) -> bool {
        match token {
            // In Spark a backslash carries a comment on to the next line.
            Token::Whitespace(Whitespace::SingleLineComment { comment, .. })
                if comment.trim_end().ends_with('\\') =>
            {
                return false;
            }
            Token::Whitespace(_) if self.kept.ends_with(' ') => {}
            Token::Whitespace(_) => self.kept.push(' '),
            // The suffix of `10L`, or the rest of `4f2a`.
            Token::Word(_) if matches!(before, Some(Token::Number(..))) => {}
            Token::Word(word) => return self.add_word(word),
            Token::Number(..) | Token::HexStringLiteral(_) | Token::DollarQuotedString(_) => {
                self.add_literal()
            }
            Token::SingleQuotedString(content)
            | Token::DoubleQuotedString(content)
            | Token::NationalStringLiteral(content) => {
                self.add_literal();
                return is_whole_string(before, content, after);
            }
            Token::Eq if self.is_set_command => {
                self.kept.push('=');
                return false;
            }
            // An address without quotes, or another dialect's comment.
            Token::Colon | Token::Div if after == Some(&Token::Div) => return false,
            Token::SemiColon => {
                self.kept.push(';');
                self.last_word.clear();
            }
            operator if is_operator(operator) => self.kept += &operator.to_string(),
            _ => return false,
        }
        true
    }

    fn add_literal(&mut self) {
        push_mask(&mut self.kept);
        self.last_word = "literal".to_owned();
    }

    fn add_word(&mut self, word: &Word) -> bool {
        let before = self.kept.trim_end();
        let is_after_a_secrets_name =
            mentions_a_secret(&self.last_word) && !before.ends_with([',', ')', '.', '(']);
        let is_bare_password = (is_after_a_secrets_name && word.keyword == Keyword::NoKeyword)
            || before.to_ascii_lowercase().ends_with("identified by");
        if is_bare_password || word.value.contains(['\'', '"']) {
            return false;
        }
        if word.quote_style.is_some() {
            self.kept += &format!("`{}`", location::mask(&word.value));
        } else {
            self.kept += &word.value;
        }
        self.is_set_command |= self.last_word.is_empty() && word.keyword == Keyword::SET;
        self.last_word = word.value.to_ascii_lowercase();
        true
    }
}

/// Whether a quoted string surely began and ended where the tokenizer says. An apostrophe within
/// a word does not open one, and dialects disagree on whether a backslash escapes a quote.
fn is_whole_string(before: Option<&Token>, content: &str, after: Option<&Token>) -> bool {
    let follows_a_word = matches!(before, Some(Token::Word(word)) if !word.value.eq_ignore_ascii_case("r"));
    let runs_into_a_word = matches!(after, Some(Token::Word(_) | Token::Number(..)));
    let has_escaped_quote = content.ends_with('\\') || content.contains("\\'") || content.contains("\\\"");
    !follows_a_word && !runs_into_a_word && !has_escaped_quote
}

fn is_operator(token: &Token) -> bool {
    use Token::*;
    let punctuation = [Comma, Period, Colon, DoubleColon, LParen, RParen, LBracket, RBracket, Arrow, RArrow];
    let comparisons = [Eq, DoubleEq, Neq, Lt, Gt, LtEq, GtEq, Spaceship, ExclamationMark];
    let arithmetic =
        [Plus, Minus, Mul, Div, Mod, StringConcat, Ampersand, Pipe, Caret, Tilde, ShiftLeft, ShiftRight];
    let is_parameter = matches!(token, Placeholder(name) if name == "?");
    punctuation.contains(token) || comparisons.contains(token) || arithmetic.contains(token) || is_parameter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_and_structure_stays() {
        for (sql, masked) in [
            ("SELECT amt / (id - id), * FROM t", "SELECT amt / (id - id), * FROM t"),
            (
                "SELECT a1 FROM t WHERE b = '1''2' AND c = \"x\"",
                "SELECT a1 FROM t WHERE b = ‹masked› AND c = ‹masked›",
            ),
            ("DELETE FROM t WHERE id IN (42, 7.5, 10L)", "DELETE FROM t WHERE id IN (‹masked›)"),
            ("-- Monday's report\nSELECT a /* it's */ FROM t", "SELECT a FROM t"),
            (
                "SELECT `order date` FROM csv.`s3a://k:s@b/x`",
                "SELECT `order date` FROM csv.`s3a://‹masked›@b/x`",
            ),
            ("UPDATE t SET a = b, c = 1", "UPDATE t SET a = b, c = ‹masked›"),
            ("SELECT password FROM users", "SELECT password FROM users"),
        ] {
            assert_eq!(mask(sql), masked);
        }
    }

    #[test]
    fn where_the_tokenizer_cannot_be_sure_the_rest_goes() {
        for sql in [
            "SELECT 'hunter",
            "SELECT /* hunter",
            r"SELECT 'it\' hunter', 1",
            r"SELECT r'C:\', ' hunter '",
            "SELECT Monday's, '% hunter'",
            "SELECT 'O'hunter'",
            "SELECT ‘hunter’",
            "SELECT 1 -- a \\\n hunter",
            "SELECT 1 # hunter",
            "SET db.login=hunter",
            "SELECT 1; SET db.login=hunter",
            "ADD JAR s3://key:hunter@bucket/x.jar",
            "CREATE USER bob IDENTIFIED BY hunter",
            "CREATE TABLE t USING jdbc OPTIONS (password hunter)",
            "CREATE FUNCTION f() AS $$ return hunter $$",
            "SELECT '''hunter''', \"\"\"hunter\"\"\", X'hunter', N'hunter', 9hunter",
        ] {
            assert!(!mask(sql).contains("hunter"), "{sql} became {}", mask(sql));
        }
    }
}
