//! Measures how deep JSON nests, without parsing it.

use super::MAX_DEPTH;

pub fn nests_too_deep(line: &[u8]) -> bool {
    let count = |byte| memchr::memchr_iter(byte, line).count();
    if line.len() <= MAX_DEPTH || count(b'{') + count(b'[') <= MAX_DEPTH {
        return false;
    }
    let (mut depth, mut at) = (0usize, 0);
    while let Some(&byte) = line.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' if depth == MAX_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at = end_of_string(line, at),
            _ => {}
        }
    }
    false
}

/// The index after the quote that closes the string whose content starts at `at`.
pub fn end_of_string(line: &[u8], mut at: usize) -> usize {
    while let Some(quote) = line.get(at..).and_then(|rest| memchr::memchr(b'"', rest)) {
        let backslashes = line[..at + quote].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += quote + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    line.len()
}
