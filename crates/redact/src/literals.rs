//! Secrets that a fixed string announces: vendors' token prefixes, PEM markers, flags and schemes.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use crate::span::{Kind, Span};
use crate::syntax::{is_word, looks_random, run_end, starts_word};
use crate::{assignments, commands, emails, pem, urls};

#[derive(Clone, Copy)]
enum Rule {
    /// A prefix that only a secret has, and the least number of characters after it.
    Prefix(Kind, usize),
    /// A prefix that names have too, so that the rest must look random.
    CommonPrefix(Kind, usize),
    AwsKeyId,
    Base64Json,
    Webhook,
    Pem,
    Scheme(Kind),
    LongFlag,
    LoginFlag,
    PasswordFlag,
    QuotedPassword,
    Noun,
    AddMask,
    OauthCode,
    EncodedAt,
    EncodedEquals,
}

use Rule::{CommonPrefix, Prefix};

/// At most 64 strings of at least three bytes: within that, the search runs on vector instructions.
const RULES: &[(&str, Rule)] = &[
    ("ghp_", Prefix(Kind::Token, 20)),
    ("gho_", Prefix(Kind::Token, 20)),
    ("ghu_", Prefix(Kind::Token, 20)),
    ("ghs_", Prefix(Kind::Token, 20)),
    ("ghr_", Prefix(Kind::Token, 20)),
    ("github_pat_", Prefix(Kind::Token, 20)),
    ("glpat-", Prefix(Kind::Token, 16)),
    ("glrt-", Prefix(Kind::Token, 16)),
    ("glsa_", Prefix(Kind::Token, 20)),
    ("glc_", CommonPrefix(Kind::Token, 30)),
    ("xox", CommonPrefix(Kind::Token, 16)),
    ("xapp-", CommonPrefix(Kind::Token, 16)),
    ("npm_", CommonPrefix(Kind::Token, 36)),
    ("pypi-AgE", Prefix(Kind::Token, 30)),
    ("dckr_pat_", Prefix(Kind::Token, 16)),
    ("hf_", CommonPrefix(Kind::Token, 30)),
    ("hvs.", CommonPrefix(Kind::Token, 20)),
    ("ya29.", Prefix(Kind::Token, 20)),
    ("dop_v1_", Prefix(Kind::Token, 30)),
    ("shpat_", Prefix(Kind::Token, 30)),
    ("ATATT", Prefix(Kind::Token, 30)),
    ("ATCTT", Prefix(Kind::Token, 30)),
    ("ATBB", CommonPrefix(Kind::Token, 24)),
    ("sk-", CommonPrefix(Kind::Key, 20)),
    ("sk_live_", Prefix(Kind::Key, 10)),
    ("sk_test_", Prefix(Kind::Key, 10)),
    ("rk_live_", Prefix(Kind::Key, 10)),
    ("whsec_", Prefix(Kind::Secret, 16)),
    ("GOCSPX-", Prefix(Kind::Secret, 20)),
    ("AIza", Prefix(Kind::Key, 30)),
    ("SG.", CommonPrefix(Kind::Key, 40)),
    ("AGE-SECRET-KEY-", Prefix(Kind::PrivateKey, 30)),
    // `-----BEGIN` in base64, as Kubernetes secrets and kubeconfigs hold keys.
    ("LS0tLS1CRUdJTi", Prefix(Kind::PrivateKey, 30)),
    ("AKIA", Rule::AwsKeyId),
    ("ASIA", Rule::AwsKeyId),
    ("eyJ", Rule::Base64Json),
    ("hooks.slack.com/services/", Rule::Webhook),
    ("discord.com/api/webhooks/", Rule::Webhook),
    (pem::BEGIN, Rule::Pem),
    ("Bearer ", Rule::Scheme(Kind::Token)),
    ("bearer ", Rule::Scheme(Kind::Token)),
    ("Basic ", Rule::Scheme(Kind::Credential)),
    (" --", Rule::LongFlag),
    ("\"--", Rule::LongFlag),
    ("'--", Rule::LongFlag),
    (" -u ", Rule::LoginFlag),
    (" -p", Rule::PasswordFlag),
    ("assword ", Rule::Noun),
    ("ASSWORD ", Rule::Noun),
    ("oken ", Rule::Noun),
    ("OKEN ", Rule::Noun),
    ("ecret ", Rule::Noun),
    ("ECRET ", Rule::Noun),
    ("key ", Rule::Noun),
    ("KEY ", Rule::Noun),
    ("::add-mask::", Rule::AddMask),
    ("code=", Rule::OauthCode),
    ("IDENTIFIED BY '", Rule::QuotedPassword),
    ("%40", Rule::EncodedAt),
    ("%3D", Rule::EncodedEquals),
    ("\\u003d", Rule::EncodedEquals),
];

static ANCHORS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::DFA))
        .build(RULES.iter().map(|(anchor, _)| anchor))
        .expect("the built-in anchors are few and short")
});

pub(crate) fn find(text: &[u8], spans: &mut Vec<Span>) {
    if text.starts_with(b"--") {
        spans.extend(commands::long_flag(text, 2));
    }
    let mut from = 0;
    while let Some(anchor) = ANCHORS.find(Input::new(text).range(from..)) {
        let (start, end) = (anchor.start(), anchor.end());
        from = start + 1;
        let found = match RULES[anchor.pattern()].1 {
            Rule::Pem => {
                from = pem::find_block(text, start, spans).unwrap_or(end);
                continue;
            }
            Rule::LongFlag => commands::long_flag(text, end),
            Rule::LoginFlag => commands::login(text, end),
            Rule::PasswordFlag => commands::short_password_flag(text, end),
            Rule::QuotedPassword => commands::quoted_password(text, end - 1),
            Rule::Noun => commands::after_noun(text, end - 1),
            Rule::AddMask => commands::argument(text, end).map(|value| Span::new(value, Kind::Secret)),
            Rule::OauthCode => urls::oauth_code(text, start, end),
            Rule::EncodedAt => emails::address(text, start, end),
            Rule::EncodedEquals => assignments::encoded(text, start..end),
            Rule::Scheme(kind) => commands::scheme(text, end, kind),
            Rule::Webhook => Some(Span::new(end..run_end(text, end, |b| is_word(b) || b == b'/'), Kind::Token))
                .filter(|span| span.range.len() >= 20),
            Prefix(kind, least) => token(text, start, end, least, kind),
            _ if !starts_word(text, start) => None,
            CommonPrefix(kind, least) => {
                has_random_part(text, end).then(|| token(text, start, end, least, kind)).flatten()
            }
            Rule::AwsKeyId => aws_key_id(text, start),
            Rule::Base64Json => token(text, start, end, 24, Kind::Jwt),
        };
        if let Some(span) = found {
            from = from.max(span.range.end);
            spans.push(span);
        }
    }
}

fn token(text: &[u8], start: usize, body: usize, least: usize, kind: Kind) -> Option<Span> {
    let is_base64 = kind == Kind::PrivateKey;
    let mut end = run_end(text, body, |b| is_word(b) || b == b'.' || b == b'+' || (is_base64 && b == b'/'));
    end -= usize::from(end > body && text[end - 1] == b'.');
    (end - body >= least).then(|| Span::new(start..run_end(text, end, |b| b == b'='), kind))
}

/// Names are short words between dashes; a generated token has a long stretch without any.
fn has_random_part(text: &[u8], body: usize) -> bool {
    let head = &text[body..run_end(&text[..text.len().min(body + 96)], body, |b| is_word(b) || b == b'.')];
    head.split(|b| !b.is_ascii_alphanumeric()).any(|part| part.len() >= 12 && (looks_random(part) || part.len() >= 24))
        || [&b"b-"[..], b"p-", b"ant-", b"proj-"].iter().any(|variety| head.starts_with(variety))
            && head.iter().any(u8::is_ascii_digit)
}

fn aws_key_id(text: &[u8], start: usize) -> Option<Span> {
    let end = run_end(&text[..text.len().min(start + 21)], start, |b| b.is_ascii_uppercase() || b.is_ascii_digit());
    (end - start == 20).then(|| Span::new(start..end, Kind::Key))
}
