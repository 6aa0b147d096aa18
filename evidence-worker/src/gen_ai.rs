//! Keeps prompts and responses out of evidence. Vendors store them under keys of their own, so on a GenAI record only
//! known harmless attributes pass.

use exhibit_telemetry::{Attributes, Span, same_key, semconv};

pub const WITHHELD: &str = "[REDACTED:genai_content]";

const NAMESPACE: &str = "gen_ai";
/// Bounds the search for a key's end.
const LONGEST_KEY: usize = 128;

/// Key prefixes of the conventions and of the common instrumentations.
const MARKERS: &[&str] = &[
    "gen_ai.",
    "llm.",
    "openinference.",
    "traceloop.",
    "langfuse.",
    "langsmith.",
    "gcp.vertex.agent.",
    "mlflow.span",
    "mlflow.trace",
    "braintrust.",
    "lmnr.",
    "ai.prompt",
    "ai.response.",
    "ai.model.",
    "ai.operationId",
    "ai.toolCall.",
];

const ALLOWED: &[&str] = &[
    "gen_ai.operation.name",
    "gen_ai.provider.name",
    "gen_ai.system",
    "gen_ai.request.model",
    "gen_ai.request.max_tokens",
    "gen_ai.request.temperature",
    "gen_ai.request.top_p",
    "gen_ai.response.model",
    "gen_ai.response.finish_reasons",
    "gen_ai.agent.name",
    "gen_ai.tool.name",
    "gen_ai.tool.type",
    "gen_ai.token.type",
    "error.type",
    "exception.type",
    "event.name",
    "http.route",
    "http.method",
    "http.request.method",
    "http.status_code",
    "http.response.status_code",
    "server.address",
    "server.port",
    "rpc.system",
    "rpc.service",
    "rpc.method",
    "rpc.grpc.status_code",
    "peer.service",
    "db.system",
    "db.system.name",
    "messaging.system",
];
const ALLOWED_PREFIXES: &[&str] = &["gen_ai.usage.", "service.", "deployment.", "k8s.", "host.", "cloud."];

fn has_prefix(key: &str, prefixes: &[&str]) -> bool {
    let first = key.as_bytes().first();
    let mut candidates = prefixes.iter().filter(|prefix| prefix.as_bytes().first() == first);
    candidates.any(|prefix| key.get(..prefix.len()).is_some_and(|start| same_key(start, prefix)))
}

/// Whether a key's value may be read on any record, GenAI or not.
pub fn is_allowed(key: &str) -> bool {
    ALLOWED.iter().any(|allowed| same_key(allowed, key)) || has_prefix(key, ALLOWED_PREFIXES)
}

/// Whether the key itself says that it may hold a prompt or a response.
pub fn is_content_key(key: &str) -> bool {
    is_marker(key) && !is_allowed(key)
}

/// The namespace may also hold a map, or stand below a shipper's own key, as in `attributes.gen_ai.prompt`.
fn is_marker(key: &str) -> bool {
    has_prefix(key, MARKERS) || key.contains(NAMESPACE)
}

pub fn marks(attributes: &Attributes) -> bool {
    attributes.iter().any(|(key, value)| {
        is_marker(key)
            || (same_key(key, semconv::EVENT_NAME) && has_prefix(value, MARKERS))
            || (key == "event" && value.starts_with("gen_ai."))
    })
}

/// Whether a marking key is given a value anywhere in a log body. That covers bodies whose fields cannot be read:
/// those with a prefix, cut short, or quoted inside another line.
pub fn is_assigned_in(body: &str) -> bool {
    static STARTS: std::sync::LazyLock<aho_corasick::AhoCorasick> = std::sync::LazyLock::new(|| {
        aho_corasick::AhoCorasick::new(MARKERS.iter().copied().chain([NAMESPACE])).expect("a few short words")
    });
    let bytes = body.as_bytes();
    STARTS.find_iter(body).any(|found| {
        let (before, after) = (&bytes[..found.start()], &bytes[found.end()..]);
        let in_key = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'\\');
        let rest_of_key = after.iter().take(LONGEST_KEY).take_while(|&&byte| in_key(byte)).count();
        // A colon counts only after a quote: `llm.internal:8080` is a host.
        !before.last().is_some_and(u8::is_ascii_alphanumeric)
            && matches!(&after[rest_of_key..], [b'=', ..] | [b'"' | b'\'', b':', ..])
    })
}

/// A quick test that spares parsing a log body which cannot have a marking field.
pub fn may_mark(body: &str) -> bool {
    static STEMS: std::sync::LazyLock<aho_corasick::AhoCorasick> = std::sync::LazyLock::new(|| {
        let stems = MARKERS.iter().filter_map(|marker| marker.split('.').max_by_key(|part| part.len()));
        aho_corasick::AhoCorasick::new(stems).expect("a few short words")
    });
    STEMS.is_match(body)
}

pub fn allowed(attributes: &Attributes) -> impl Iterator<Item = (&str, &str)> {
    attributes.iter().filter(|(key, _)| is_allowed(key))
}

/// Removes all that could quote a prompt from a GenAI span. A provider's error message often does.
pub fn withhold(span: &mut Span) {
    let in_events = span.events.iter().any(|event| has_prefix(&event.name, MARKERS) || marks(&event.attributes));
    if !in_events && !marks(&span.attributes) {
        return;
    }
    span.attributes = allowed(&span.attributes).collect();
    if !span.status_message.is_empty() {
        span.status_message = WITHHELD.into();
    }
    for event in &mut span.events {
        event.attributes = allowed(&event.attributes).collect();
        // Logging bridges make the whole message an event's name.
        if event.name.contains(char::is_whitespace) {
            event.name = WITHHELD.into();
        }
    }
}
