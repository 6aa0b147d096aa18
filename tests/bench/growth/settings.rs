//! Large configs, and long lists of changes.

use exhibit_tests::receiver::{SECRET, write_secret};
use exhibit_tests::records::in_hour;
use exhibit_tests::{Folder, Stack, http};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::grow;

pub async fn run() {
    grow("tenants, each with a token and a source", 30, async |size, column| {
        // `get_summary` never asks the source.
        let tenant = |n| json!({"metrics": {"type": "mimir", "url": "http://127.0.0.1:1", "org_id": format!("t{n}")}});
        let config = json!({"tenants": (0..size).map(|n| (format!("t{n}"), tenant(n))).collect::<Value>()});
        let mut stack = column.once("start", Stack::start(config)).await;
        column.call(&stack.client(&format!("t{}", size - 1)), "get_summary", json!({})).await;
        column.once("reload, with its wait", stack.reconfigure(|config| config["tenants"]["new"] = json!({}))).await;
    })
    .await;

    grow("changes in the window", 100, async |size, column| {
        let (folder, http) = (Folder::new(), http());
        write_secret(&folder, "changes.secret", SECRET);
        let tenants = json!({"shop": {"changes": {"secret_file": "changes.secret"}}});
        let stack = Stack::start_in(folder, json!({"observer": {"listen": "127.0.0.1:0"}, "tenants": tenants})).await;
        let url = format!("{}/changes/shop", stack.server.url("observer"));
        let post = async |n: u64| {
            let change = json!({"id": n.to_string(), "service": format!("s{n}"), "kind": "deploy", "time": "2026-03-02T10:30:00Z"});
            http.post(&url).bearer_auth(SECRET).json(&change).send().await.unwrap().error_for_status().unwrap();
        };
        column.once("posting them", stream::iter(0..size).for_each_concurrent(4, post)).await;
        column.call(&stack.client("shop"), "list_changes", in_hour(json!({}))).await;
    })
    .await;
}
