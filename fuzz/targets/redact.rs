//! The redactor: its forms agree, JSON stays JSON, and no text shields a secret that follows it.
#![no_main]

use exhibit_redact::{LineState, Redactor};
use serde_json::{Value, json};

const SECRET: &str = "Zq81vLx0TmW4uKe7";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (redactor, text) = (Redactor::default(), String::from_utf8_lossy(bytes));
    let redacted = redactor.text(&text);
    assert_eq!(redacted.as_str(), redactor.scan(&text));
    assert!(redacted.cut(40).len() <= 40);

    let (mut shown, mut skipped) = (LineState::default(), LineState::default());
    for line in text.lines() {
        redactor.line(&mut shown, line);
        skipped.skip(line.as_bytes());
        assert_eq!(shown, skipped);
    }
    if let Some((key, value)) = text.split_once('=') {
        assert_eq!(redactor.value(key, value).as_str(), redactor.scan_value(key, value));
    }

    // The brackets would end a list or object that a rule had wrongly carried over from `msg`.
    let redacted = redactor.text(&json!({"msg": text, "password": format!("]}} {SECRET}")}).to_string());
    assert!(text.contains(SECRET) || !redacted.contains(SECRET), "{redacted}");
    assert!(serde_json::from_str::<Value>(&redacted).is_ok(), "{redacted}");
});
