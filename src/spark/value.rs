//! The values of settings, read as Spark reads them.

use crate::units::{Bytes, Millis};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Flag,
    Number,
    /// With the unit of a number that stands alone.
    Size(Bytes),
    Time(Millis),
    /// A class, a codec or a mode.
    Word,
    /// Chosen by people in order to be seen, such as a queue.
    Name,
    /// Of which only the kind matters, and not the host or path.
    Address,
    JavaOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Flag(bool),
    Number(f64),
    /// Spark takes a negative size to mean "off", which is zero here.
    Size(Bytes),
    Time(Millis),
    Text(&'a str),
}

impl Kind {
    /// `None` for a text that Spark would refuse.
    pub fn parse(self, text: &str) -> Option<Value<'_>> {
        let text = text.trim();
        match self {
            Self::Flag => text.to_ascii_lowercase().parse().ok().map(Value::Flag),
            Self::Number => text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Number),
            Self::Size(unit) => scaled(text, unit.0, size_unit).map(|bytes| Value::Size(Bytes(bytes))),
            Self::Time(unit) => {
                let micros = scaled(text, unit.0 * 1000, micros_in_unit)?;
                Some(Value::Time(Millis(micros / 1000)))
            }
            Self::Word | Self::Name | Self::Address | Self::JavaOptions => Some(Value::Text(text)),
        }
    }

    /// For a setting that ignis does not know: the kind that its text has the form of.
    pub fn of_plain(text: &str) -> Option<Self> {
        let kinds = [Self::Flag, Self::Number, Self::Size(Bytes(1)), Self::Time(Millis(1))];
        kinds.into_iter().find(|kind| kind.parse(text).is_some())
    }
}

/// A whole number with a unit after it, as `JavaUtils.byteStringAs` and `timeStringAs` take it.
fn scaled(text: &str, bare_unit: u64, unit_of: fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match &text[number.len()..] {
        "" => bare_unit,
        suffix => unit_of(suffix)?,
    };
    Some(number.parse::<i64>().ok()?.max(0).unsigned_abs().saturating_mul(unit))
}

fn size_unit(suffix: &str) -> Option<u64> {
    let power = match suffix {
        "b" => 0,
        "k" | "kb" | "ki" | "kib" => 1,
        "m" | "mb" | "mi" | "mib" => 2,
        "g" | "gb" | "gi" | "gib" => 3,
        "t" | "tb" | "ti" | "tib" => 4,
        "p" | "pb" | "pi" | "pib" => 5,
        _ => return None,
    };
    Some(1024u64.pow(power))
}

fn micros_in_unit(suffix: &str) -> Option<u64> {
    let unit = match suffix {
        "us" => return Some(1),
        "ms" => Millis(1),
        "s" => Millis::seconds(1),
        "m" | "min" => Millis::minutes(1),
        "h" => Millis::hours(1),
        "d" => Millis::days(1),
        _ => return None,
    };
    Some(unit.0 * 1000)
}

/// A size as the value of a setting, rounded up.
pub fn format_size(size: Bytes) -> String {
    match size.0.div_ceil(1 << 20).max(1) {
        mib if mib >= 4096 || mib % 1024 == 0 => format!("{}g", mib.div_ceil(1024)),
        mib => format!("{mib}m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_counts_in_the_settings_own_unit() {
        let mebibytes = Kind::Size(Bytes::mib(1));
        assert_eq!(mebibytes.parse("512"), Some(Value::Size(Bytes::mib(512))));
        assert_eq!(mebibytes.parse(" 4GB "), Some(Value::Size(Bytes::gib(4))));
        assert_eq!(mebibytes.parse("-1"), Some(Value::Size(Bytes::ZERO)));
        assert_eq!(mebibytes.parse("1.5g"), None);
        let seconds = Kind::Time(Millis::seconds(1));
        assert_eq!(seconds.parse("2400"), Some(Value::Time(Millis::minutes(40))));
        assert_eq!(seconds.parse("5min"), seconds.parse("300000ms"));
    }

    #[test]
    fn sizes_are_written_rounded_up() {
        assert_eq!([Bytes::gib(2), Bytes(3_000_000)].map(format_size), ["2g", "3m"]);
    }
}
