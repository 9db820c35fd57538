//! Free text: descriptions and exceptions. Plain words stay. What is quoted, assigned or listed is
//! data, and goes.

use super::{MASK, is_identifier, location, mentions_a_secret, push_mask, sql};

/// Spark quotes these in its errors about casts and types.
const SQL_TYPES: [&str; 13] = [
    "BIGINT",
    "BINARY",
    "BOOLEAN",
    "DATE",
    "DECIMAL",
    "DOUBLE",
    "FLOAT",
    "INT",
    "SMALLINT",
    "STRING",
    "TIMESTAMP",
    "TINYINT",
    "VOID",
];
/// A longer number may be an account, a card or a telephone number.
const LONGEST_NUMBER: usize = 6;
/// A longer run of letters and digits is a key, not a word.
const LONGEST_WORD: usize = 19;

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// Someone wrote it to be read, so words with digits, such as `orders_v2`, are names.
    Label,
    /// A program made it from whatever it was working on.
    Message,
}

pub fn mask(text: &str, strictness: Strictness) -> String {
    let statement_at = sql::start(text).unwrap_or(text.len());
    let mut prose = Prose { rest: &text[..statement_at], kept: String::new(), strictness };
    if !prose.read() {
        push_mask(&mut prose.kept);
    } else if statement_at < text.len() {
        prose.kept += &sql::mask(&text[statement_at..]);
    }
    prose.kept
}

struct Prose<'a> {
    rest: &'a str,
    kept: String,
    strictness: Strictness,
}

impl<'a> Prose<'a> {
    /// False if it met data whose end is uncertain, so that the rest must go.
    fn read(&mut self) -> bool {
        while let Some(next) = self.rest.chars().next() {
            let is_sure = match next {
                _ if self.kept.ends_with(' ') && !next.is_whitespace() && self.announces_data() => false,
                '\'' | '"' | '`' => self.read_quoted(next),
                '(' | '[' | '{' => self.read_bracket(next),
                '=' => self.read_value(1),
                '-' if self.rest.starts_with("->") => self.read_value(2),
                _ if next.is_whitespace() => {
                    self.take(next.len_utf8());
                    self.kept.push(' ');
                    true
                }
                ')' | ']' | '}' | ',' | ';' | '<' | '>' => self.keep(1),
                _ => self.read_word(),
            };
            if !is_sure {
                return false;
            }
        }
        true
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn keep(&mut self, length: usize) -> bool {
        let taken = self.take(length);
        self.kept.push_str(taken);
        true
    }

    fn follows_a_secrets_name(&self) -> bool {
        self.kept.split_whitespace().next_back().is_some_and(mentions_a_secret)
    }

    fn read_quoted(&mut self, quote: char) -> bool {
        let Some((content, after)) = self.rest[1..].split_once(quote) else { return false };
        // An odd quote further on, or one within a word, may be the true end.
        let opens_again = after.matches(quote).count() - contractions(after, quote);
        if content.ends_with('\\') || after.starts_with(char::is_alphanumeric) || opens_again % 2 == 1 {
            return false;
        }
        self.rest = after;
        let said_before = self.kept.to_ascii_lowercase();
        let is_path = (content.starts_with('/') || content.contains(":/"))
            && ["file", "path", "directory"].iter().any(|word| said_before.contains(word));
        let is_column =
            is_identifier(content) && !self.follows_a_secrets_name() && self.names_code(quote, &said_before);
        // Spark's errors quote the setting that would avoid them.
        let is_setting = content
            .strip_prefix("spark.")
            .is_some_and(|key| key.chars().all(|c| c.is_ascii_alphabetic() || c == '.'));
        if is_column || is_setting || SQL_TYPES.contains(&content) || matches!(content, "true" | "false") {
            self.kept += &format!("{quote}{content}{quote}");
        } else if is_path {
            self.kept += &format!("{quote}{}{quote}", location::mask(content));
        } else {
            push_mask(&mut self.kept);
        }
        true
    }

    /// Whether the words around a quote say that it is a name from the code.
    fn names_code(&self, quote: char, said_before: &str) -> bool {
        const BEFORE: [&str; 12] = [
            "module named",
            "import name",
            "attribute",
            "keyword argument",
            "cannot resolve",
            "relation",
            "column",
            "table",
            "view",
            "function",
            "field",
            "class",
        ];
        const AFTER: [&str; 2] = [" object ", " is not defined"];
        const PYTHON_TYPES: &str = "operand type";
        let is_said = BEFORE.iter().any(|words| said_before.trim_end().ends_with(words))
            || AFTER.iter().any(|words| self.rest.starts_with(words))
            || said_before.contains(PYTHON_TYPES);
        // Spark puts backticks around names. Others put them around values too.
        is_said || (quote == '`' && !self.last_words().0.is_some_and(is_word_for_data))
    }

    /// The latest word and the one before it.
    fn last_words(&self) -> (Option<&str>, Option<&str>) {
        let mut words = self.kept.split_whitespace().rev();
        (words.next(), words.next())
    }

    /// Whether a message is about to give a value without quotes.
    fn announces_data(&self) -> bool {
        if self.strictness == Strictness::Label {
            return false;
        }
        let (Some(last), earlier) = self.last_words() else { return false };
        let is_after = |words: &[&str]| words.iter().any(|word| last.eq_ignore_ascii_case(word));
        let is_named = (last.ends_with(':') && is_word_for_data(last))
            || (is_after(&["is", "was"])
                && earlier.is_some_and(is_word_for_data)
                && self.rest.starts_with('('))
            || (is_after(&["key", "entry"])
                && self.kept.to_ascii_lowercase().contains("duplicate")
                && !self.rest.starts_with("value"));
        // After a colon comes a further sentence, or else a value.
        let clause = self.rest.split([':', '\n']).next().unwrap_or_default();
        let first = clause.split_whitespace().next().unwrap_or_default().trim_end_matches(['.', ',']);
        let is_bare = last.ends_with(':')
            && clause.split_whitespace().count() < 3
            && clause.len() == self.rest.lines().next().unwrap_or_default().len();
        let is_plain = first.parse::<i16>().is_ok()
            || is_class(first)
            || self.rest.starts_with(['\'', '"', '`', '/'])
            || self.rest.split(' ').next().is_some_and(|word| word.contains(":/"));
        (is_named || is_bare) && !is_plain
    }

    /// A list in brackets is a row or a map.
    fn read_bracket(&mut self, open: char) -> bool {
        let close = match open {
            '(' => ')',
            '[' => ']',
            _ => '}',
        };
        let inside = self.rest.split(close).next().unwrap_or_default();
        self.keep(1);
        !inside.contains(',') && open != '{'
    }

    /// What follows `=` or `->`. A value without quotes can hold anything, so only a small number or
    /// a flag is known to end.
    fn read_value(&mut self, sign_length: usize) -> bool {
        let is_secret = self.follows_a_secrets_name();
        let spaces = self.rest[sign_length..].bytes().take_while(|byte| b" =".contains(byte)).count();
        self.keep(sign_length + spaces);
        let value = self.rest.split([' ', ',', ';', ')', ']', '\n']).next().unwrap_or_default();
        let is_count = value.len() <= 3 && value.parse::<u32>().is_ok();
        let is_plain = is_count || is_date(value) || matches!(value, "true" | "false");
        self.rest.starts_with(['\'', '"']) || (is_plain && !is_secret)
    }

    fn read_word(&mut self) -> bool {
        let chunk = self.rest.split(char::is_whitespace).next().unwrap_or_default();
        let length = word_length(chunk);
        let word = chunk[..length].trim_end_matches(['.', ':', '!', '?']);
        if word.contains(":/") || word.starts_with("jdbc:") || word.starts_with('/') {
            // An address can hold brackets and commas, in a password too.
            let address = chunk.trim_end_matches(['.', ':', ',', ';', ')', ']']);
            self.take(address.len());
            self.kept += &location::mask(address);
            return !address.contains(['\'', '"']);
        }
        let before = self.kept.split_whitespace().next_back().unwrap_or_default();
        let introduces_a_secret =
            (before.ends_with(':') || before.starts_with("--")) && mentions_a_secret(before);
        if introduces_a_secret || before == "Bearer" || word.contains(['‘', '“', '«', '「', '『']) {
            return false;
        }
        self.take(word.len());
        if is_harmless(word, self.strictness) {
            self.kept.push_str(word);
        } else {
            push_mask(&mut self.kept);
        }
        self.keep(length - word.len())
    }
}

/// The length of the word that `chunk` starts with. The apostrophe of "can't" is part of its word.
fn word_length(chunk: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| match c {
        '\'' => !is_contraction(&chunk[..at], &chunk[at + 1..]),
        '-' => at > 0 && chunk[at..].starts_with("->"),
        _ => "\"`()[]{},;=<>".contains(c),
    };
    chunk.char_indices().find(ends_word).map_or(chunk.len(), |(at, _)| at)
}

fn is_contraction(before: &str, after: &str) -> bool {
    let ending = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let stem = before.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    // One letter before a quote is the prefix of a Python string, as in f'...'.
    stem.len() > 1 && ["s", "t", "d", "re", "ll", "ve"].contains(&ending)
}

fn contractions(text: &str, quote: char) -> usize {
    let is_one = |&(at, _): &(usize, &str)| quote == '\'' && is_contraction(&text[..at], &text[at + 1..]);
    text.match_indices(quote).filter(is_one).count()
}

fn is_word_for_data(word: &str) -> bool {
    const WORDS: [&str; 11] = [
        "value", "key", "content", "record", "row", "input", "entry", "token", "string", "program", "command",
    ];
    WORDS.iter().any(|known| word.trim_end_matches(':').eq_ignore_ascii_case(known))
}

fn is_class(word: &str) -> bool {
    let has_package =
        ["org.", "com.", "io.", "java.", "scala.", "net."].iter().any(|start| word.starts_with(start));
    is_identifier(word) && (has_package || word.ends_with("Exception") || word.ends_with("Error"))
}

fn is_date(word: &str) -> bool {
    chrono::NaiveDate::parse_from_str(word, "%Y-%m-%d").is_ok()
}

fn is_harmless(word: &str, strictness: Strictness) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    if word == MASK
        || (is_class(word) && digits <= LONGEST_NUMBER)
        || (strictness == Strictness::Label && is_date(word))
    {
        return true;
    }
    // An option such as `-psecret` carries its value.
    if word.len() > 2 && word.strip_prefix('-').is_some_and(|option| option.starts_with(char::is_alphabetic))
    {
        return false;
    }
    let has_plain_characters =
        word.chars().all(|c| c.is_alphanumeric() || "_.$-'/:#%*&+|~!?、，。".contains(c));
    let is_plain_part = |part: &str| {
        let has_digits = part.contains(|c: char| c.is_ascii_digit());
        let unit = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_quantity = unit.len() <= 3 && !unit.contains(|c: char| c.is_ascii_digit());
        let is_class = part.ends_with("Exception") || part.ends_with("Error");
        let is_key = part.is_ascii()
            && part.len() > LONGEST_WORD
            && (has_digits || !part.contains(char::is_lowercase));
        // Such as `s3` and `h2`.
        let is_abbreviation = part.len() <= 3;
        is_class
            || (!is_key && (!has_digits || is_quantity || is_abbreviation || strictness == Strictness::Label))
    };
    let joins_a_secret = word.split_once(':').is_some_and(|(name, _)| mentions_a_secret(name));
    has_plain_characters
        && digits <= LONGEST_NUMBER
        && !joins_a_secret
        && word.split(|c: char| !c.is_alphanumeric()).all(is_plain_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_messages_stay() {
        for text in [
            "Java heap space",
            "Can't open it, and it isn't there: No such file or directory: '/data/orders.csv'",
            "Total size of 12 tasks (1024.5 MiB) is bigger than spark.driver.maxResultSize (1024.0 MiB)",
            "[CAST_INVALID_INPUT] Use `try_cast` to cast \"STRING\" to \"INT\".",
            "Path does not exist: s3://bucket/orders/dt=2026-12-21.",
            "If necessary set \"spark.sql.ansi.enabled\" to \"false\" to bypass this error.",
            "No module named 'shop.utils'",
            "'NoneType' object has no attribute 'lower'",
            "name 'total' is not defined",
            "unsupported operand type(s) for +: 'int' and 'str'",
            "Class org.apache.hadoop.fs.s3a.S3AFileSystem not found",
            "relation \"orders\" does not exist",
            "Container from a bad node. Exit status: 137",
            "Executor heartbeat timed out after 130000 ms",
        ] {
            assert_eq!(mask(text, Strictness::Message), text);
        }
        let label = "Load orders_v2, step=3, for 2026-12-21";
        assert_eq!(mask(label, Strictness::Label), label);
        let unspaced = "注文を集計して、保存する";
        assert_eq!(mask(unspaced, Strictness::Label), unspaced);
    }

    #[test]
    fn a_statement_within_a_message_keeps_its_structure() {
        assert_eq!(
            mask("Can't execute: SELECT a FROM u WHERE e = 'x' AND n = 7", Strictness::Message),
            "Can't execute: SELECT a FROM u WHERE e = ‹masked› AND n = ‹masked›"
        );
    }

    #[test]
    fn data_goes() {
        for text in [
            "The value 'hunter' cannot be cast",
            "For input string: \"hunter\"",
            "The value 'O'hunter' cannot be cast",
            "The value 'Chris' hunter' cannot be cast",
            "The value 'select hunter from me' cannot be cast",
            "Error in 'SELECT a FROM t WHERE b = 'hunter''",
            "Key (name)=(Bob hunter) already exists",
            "Failing row contains (7, hunter, null)",
            "Duplicate entry hunter@example.com",
            "Login with password: hunter failed",
            "password:hunter",
            "password=a(b),hunter",
            "Map(password -> hunter)",
            "job.py --password hunter",
            "Authorization: Bearer hunter",
            "No suitable driver for jdbc:mysql://bob:a,(hunter)@db",
            "df = spark.read.option(\"password\", f'hunter')",
            "The value “the hunter” is bad",
        ] {
            for strictness in [Strictness::Label, Strictness::Message] {
                assert!(
                    !mask(text, strictness).contains("hunter"),
                    "{text} became {}",
                    mask(text, strictness)
                );
            }
        }
        for text in [
            "Cannot run program: mysql -uroot -phunter",
            "The duplicate key value is (hunter).",
            "Duplicate map key hunter was found",
            "key not found: hunter",
            "Parsed content: a b c hunter,Smith,London",
            "bad value `hunter`",
        ] {
            assert!(!mask(text, Strictness::Message).contains("hunter"), "{text}");
        }
        assert_eq!(mask("No user com.shop.4111111111111111", Strictness::Message), "No user ‹masked›");
        assert_eq!(
            mask("Bad key hunter2 for 4111111111111111", Strictness::Message),
            "Bad key ‹masked› for ‹masked›"
        );
    }
}
