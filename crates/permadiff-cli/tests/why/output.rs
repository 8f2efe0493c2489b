//! Users' text stays text in every format, and credentials stay out.

use serde_json::json;

use crate::stage::{Stage, workload};

const MARKUP: &str = "</pre><script>alert(1)</script>[x](y)|```\u{1b}[2J";

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn no_format_acts_on_users_text_or_shows_a_credential() {
    let (stage, app) = (Stage::new("output").await, workload("StatefulSet", "app"));
    stage.create(&app).await;
    stage.annotate("<img src=x>", &app, "example.com/note", MARKUP).await;
    let env = json!([{"name": "DB_PASSWORD", "value": "hunter2"}]);
    stage.edit("editor", &app, json!({"env": env, "args": ["--token=hunter3", "-v"]})).await;
    stage.edit("editor", &app, json!({"args": ["-v", "--token=hunter3"]})).await;
    stage.event("app-0", "gone", "Evicted", &format!("{MARKUP} https://me:hunter4@db/")).await;

    assert_eq!(stage.restarts("")[1]["writers"], json!(["editor"]));

    for format in ["text", "json", "markdown", "html"] {
        let run = stage.run(&format!("-v -o {format}")).exits(0).prints("alert(1)");
        assert!(!run.stdout.contains("hunter") && !run.stdout.contains('\u{1b}'), "{}", run.stdout);
    }
    let html = stage.run("-o html").prints("&lt;script&gt;").prints("&lt;img src=x&gt;").stdout;
    assert_eq!(html.matches("<details").count(), 4);
    for active in ["<script", "<img", "<link", "url(", "href=\"http"] {
        assert!(!html.contains(active), "{active}");
    }
    let markdown = stage.run("-o markdown").stdout;
    let prose: String = markdown.split("\n```").step_by(2).collect();
    assert!(!prose.contains("<script>") && !prose.contains("<img src=x>"), "{prose}");
}
