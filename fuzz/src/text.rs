//! Any text as an exception, a statement, a name, a path and a setting's value.

#![no_main]

use ignis_fuzz::model::Failure;
use ignis_fuzz::spark::Kind;
use ignis_fuzz::text::mask;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let failure = Failure::parse(text);
    let masked = [mask::name, mask::description, mask::message, mask::statement, mask::location]
        .map(|mask| mask(text));
    for kept in masked.iter().chain([&failure.text]).chain(&failure.stack_trace) {
        assert!(!kept.contains(char::is_control));
    }
    Kind::of_plain(text).map(|kind| kind.parse(text));
});
