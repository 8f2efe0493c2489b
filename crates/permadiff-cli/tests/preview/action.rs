//! The scripts of the GitHub Action, against a stand-in for GitHub on loopback.

use std::convert::Infallible;
use std::fs;
use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response};
use serde_json::{Value, json};

use crate::database;
use crate::sandbox::{Run, Sandbox};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/github-action");

/// Serves on a free port, and gives its URL. `answer` gets the method, the path and the body.
async fn serve(
    answer: impl Fn(&str, &str, &[u8]) -> Option<Vec<u8>> + Send + Sync + 'static,
) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = service_fn(|request: Request<Incoming>| async {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap().to_bytes();
                let is_let_in =
                    head.headers.get("authorization").is_none_or(|it| it == "Bearer good");
                let found = is_let_in
                    .then(|| answer(head.method.as_str(), head.uri.path(), &body))
                    .flatten();
                let response = Response::builder().status(if found.is_some() { 200 } else { 403 });
                Ok::<_, Infallible>(
                    response.body(Full::<Bytes>::from(found.unwrap_or_default())).unwrap(),
                )
            });
            let stream = hyper_util::rt::TokioIo::new(stream);
            let _ =
                hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await;
        }
    });
    url
}

fn script(sandbox: &Sandbox, name: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = sandbox.command(&format!("{SCRIPTS}/{name}"), "");
    Run::of(command.env("RUNNER_TEMP", sandbox.path()).envs(variables.iter().copied()), "")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs curl and jq: run scripts/test"]
async fn one_comment_follows_the_pull_request() {
    let comments = Arc::new(Mutex::new(vec![json!({"id": 0, "body": "Looks good"})]));
    let stored = Arc::clone(&comments);
    let api = serve(move |method, path, body| {
        let mut comments = stored.lock().unwrap();
        let comment =
            || json!({"id": 1, "body": serde_json::from_slice::<Value>(body).unwrap()["body"]});
        match (method, path.strip_prefix("/repos/team/app/issues/")?) {
            ("GET", "7/comments") => {}
            ("POST", "7/comments") => comments.push(comment()),
            ("PATCH", "comments/1") => comments[1] = comment(),
            _ => return None,
        }
        Some(json!(*comments).to_string().into())
    })
    .await;

    let sandbox = Sandbox::new();
    sandbox.objects("old.json", [&database("a", 1), &database("b", 1)]);
    sandbox.objects("new.json", [&database("a", 1)]);
    let run = |new, token| {
        script(
            &sandbox,
            "preview",
            &[
                ("BASE", "old.json"),
                ("NEW", new),
                ("FAIL_ON", "replace, delete"),
                ("NAMESPACE", ""),
                ("NAME", "app"),
                ("TOKEN", token),
                ("PULL_REQUEST", "7"),
                ("GITHUB_API_URL", &api),
                ("GITHUB_REPOSITORY", "team/app"),
                ("GITHUB_OUTPUT", "output"),
                ("GITHUB_STEP_SUMMARY", "summary"),
            ],
        )
    };
    for (new, code, words) in [
        ("new.json", 1, "Deletes StatefulSet b"),
        ("old.json", 0, "Restarts no pods"),
        ("missing.json", 2, "could not compare"),
    ] {
        run(new, "good").exits(code).never_says("::warning");
        let comments = comments.lock().unwrap();
        assert!(comments.len() == 2 && comments[1].to_string().contains(words), "{comments:?}");
        assert!(fs::read_to_string(sandbox.path().join("summary")).unwrap().contains(words));
    }
    run("new.json", "read-only").exits(1).prints("::warning::Could not comment");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs curl and sha256sum: run scripts/test"]
async fn a_release_is_installed_only_if_its_checksum_fits() {
    let name = "permadiff-v1.2.3-x86_64-unknown-linux-musl";
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{name}/permadiff"), "the program");
    let pack = format!("tar -czf {name}.tar.gz {name} && sha256sum *.gz >SHA256SUMS");
    Run::of(sandbox.command("sh", "-c").arg(pack), "").exits(0);
    let folder = sandbox.path().to_owned();
    let server = serve(move |_, path, _| {
        fs::read(folder.join(path.strip_prefix("/team/permadiff/releases/download/v1.2.3/")?)).ok()
    })
    .await;

    let added = sandbox.path().join("path");
    let install = || {
        script(
            &sandbox,
            "install",
            &[
                ("PATH", "/usr/bin:/bin:/sbin"),
                ("RUNNER_OS", "Linux"),
                ("RUNNER_ARCH", "X64"),
                ("ACTION_REF", "v1.2.3"),
                ("ACTION_REPOSITORY", "team/permadiff"),
                ("GITHUB_SERVER_URL", &server),
                ("GITHUB_PATH", added.to_str().unwrap()),
            ],
        )
    };
    install().exits(0);
    let program = format!("{}/permadiff", fs::read_to_string(&added).unwrap().trim());
    assert_eq!(fs::read_to_string(program).unwrap(), "the program");
    sandbox.write(&format!("{name}.tar.gz"), "damaged");
    install().exits(1).prints("FAILED");
}
