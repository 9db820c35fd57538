//! Any bytes as a log: through the codecs, the parser, the fold and the rules.

#![no_main]

use ignis_fuzz::application::Application;
use ignis_fuzz::eventlog::{Position, ReadOptions, read_part};
use ignis_fuzz::rules::{self, RuleSettings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut app = Application::default();
    let options = ReadOptions { from: Position::default(), threads: 1, growing: false };
    let read = read_part(&mut { bytes }, options, &mut |event| {
        app.narrate(&event);
        app.apply(event);
    });
    if read.is_ok() {
        app.settle();
        let verdict = rules::check(&app, &RuleSettings::default(), app.last_event());
        app.outline(&verdict.findings.iter().filter_map(rules::Finding::stage).collect::<Vec<_>>());
    }
});
