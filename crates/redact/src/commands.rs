//! Secrets that follow a flag or a keyword, with only a space between.

use std::ops::Range;

use memchr::memmem;

use crate::keys::{self, Certainty};
use crate::span::{Kind, Span};
use crate::syntax::{byte, byte_before, is_base64, is_one_of, is_word, looks_random, run_end, run_start, starts_word};
use crate::values;

/// `--password value`; `name` is just after the dashes.
pub(crate) fn long_flag(text: &[u8], name: usize) -> Option<Span> {
    let end = run_end(&text[..text.len().min(name + 48)], name, is_word);
    if &text[name..end] == b"user" {
        return login(text, end + 1);
    }
    let (kind, certainty) = keys::classify(&text[name..end])?;
    let is_switch = [&b"no-"[..], b"ask-", b"with-", b"use-"].iter().any(|verb| text[name..].starts_with(verb));
    // The next argument follows a space, or `","` in a list of arguments.
    let gap = run_end(&text[..text.len().min(end + 8)], end, |b| matches!(b, b'"' | b'\'' | b'\\'));
    let start = match text[gap..] {
        [b' ', ..] if gap == end => gap + 1,
        [b',', b' ', ..] if gap > end => gap + 2,
        [b',', ..] if gap > end => gap + 1,
        _ => return None,
    };
    let value = (certainty == Certainty::Always && !is_switch).then(|| argument(text, start))??;
    let is_prose = is_one_of(&text[value.clone()], "is or and to flag option argument must was requires via on");
    (!is_prose).then(|| Span::new(value, kind))
}

/// `-u user:password`.
pub(crate) fn login(text: &[u8], start: usize) -> Option<Span> {
    let user = run_end(text, start, |b| is_word(b) || matches!(b, b'.' | b'@' | b'"' | b'\'' | b'\\' | b'$'));
    let value = (byte(text, user) == b':' && follows(text, start, &["curl"])).then(|| argument(text, user + 1))??;
    (byte(text, value.start) != b'/').then(|| Span::new(value, Kind::Password))
}

/// `-p` is a password only to some programs, and to MySQL's only with no space after it.
pub(crate) fn short_password_flag(text: &[u8], after: usize) -> Option<Span> {
    let value = match byte(text, after) {
        b' ' if follows(text, after, &[" login", "sshpass", "mongo"]) => argument(text, after + 1),
        b' ' => None,
        _ if follows(text, after, &["mysql ", "mysqldump ", "mysqladmin ", "mariadb ", "sshpass"]) => {
            argument(text, after)
        }
        _ => None,
    };
    value.map(|value| Span::new(value, Kind::Password))
}

/// `Bearer value` and `Basic value` outside a header, where both words also start ordinary sentences.
pub(crate) fn scheme(text: &[u8], start: usize, kind: Kind) -> Option<Span> {
    let is_part = |b: u8| is_base64(b) || is_word(b) || matches!(b, b'.' | b'~' | b'%');
    let head = &text[start..run_end(&text[..text.len().min(start + 64)], start, is_part)];
    let is_secret = match kind {
        Kind::Token => head.len() >= 24 || (head.len() >= 8 && looks_random(head)),
        _ => {
            head.len() >= 12 && head.len().is_multiple_of(4) && head.iter().all(|&b| is_base64(b)) && looks_random(head)
        }
    };
    (is_secret && !head.starts_with(b"eyJ")).then(|| Span::new(start..run_end(text, start, is_part), kind))
}

/// SQL's `PASSWORD 'value'` and `IDENTIFIED BY 'value'`.
pub(crate) fn quoted_password(text: &[u8], keyword: usize, quote: usize) -> Option<Span> {
    let is_sql = starts_word(text, keyword) && byte_before(text, keyword) != b'_';
    let value = values::quoted(text, quote).filter(|value| byte(text, value.end) == b'\'' && is_sql)?;
    (!values::is_placeholder(&text[value.clone()])).then(|| Span::new(value, Kind::Password))
}

fn argument(text: &[u8], start: usize) -> Option<Range<usize>> {
    let value = match values::quoted(text, start) {
        Some(string) if values::closes_string(text, string.start - 1) => return None,
        Some(string) => string,
        None if matches!(byte(text, start), b'-' | b'<' | b'[' | b'$') && !byte(text, start + 1).is_ascii_digit() => {
            return None;
        }
        None => start..values::word_end(text, start),
    };
    (byte(text, value.start) != b'-' && !values::is_placeholder(&text[value.clone()])).then_some(value)
}

/// Whether one of the programs is named earlier in the same command.
fn follows(text: &[u8], at: usize, programs: &[&str]) -> bool {
    let at = at.min(text.len());
    let command = &text[run_start(text, at, 200, |b| !matches!(b, b'\n' | b'|' | b';'))..at];
    programs.iter().any(|program| memmem::find(command, program.as_bytes()).is_some())
}
