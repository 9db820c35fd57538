//! Any text as an exception, a plan's expression, a name and a size.

#![no_main]

use ignis_fuzz::application::Failure;
use ignis_fuzz::text::{expression, scrub};
use ignis_fuzz::units::Bytes;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let failure = Failure::parse(text);
    for kept in [failure.headline(), failure.text, expression::without_literals(text, 500), scrub(text, 40)] {
        assert!(!kept.contains(char::is_control));
    }
    expression::without_ids(text);
    Bytes::parse(text, Bytes(1));
});
