//! The input is a length, a binary document of that length, and a partial update.
//! Whatever is printed must be JSON.
#![no_main]

use bumpalo::Bump;
use libfuzzer_sys::fuzz_target;
use rowtide_fuzz::mysql::rows::json::{Style, print, print_updated};

fuzz_target!(|input: &[u8]| {
    let Some((length, rest)) = input.split_first() else {
        return;
    };
    let (document, changes) = match length {
        0 => (rest, &[][..]),
        _ => rest.split_at(rest.len().min(usize::from(*length))),
    };
    let (arena, style) = (Bump::new(), Style::of_version(80402));
    let printed = [
        print(document, style, &arena),
        print_updated(document, changes, style, &arena),
    ];
    if changes.is_empty() {
        assert_eq!(printed[0], printed[1]);
    }
    for text in printed.into_iter().flatten() {
        serde_json::from_str::<serde::de::IgnoredAny>(text).expect(text);
    }
});
