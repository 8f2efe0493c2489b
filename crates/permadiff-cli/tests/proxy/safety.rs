//! The proxy, its server and its client each fail in turn, and nothing is lost.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{AsyncBufReadExt, StreamExt};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use permadiff_testkit::{Namespace, OwnCluster, Webhook, eventually};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::operator::{
    APPLY, Answer, JSON, JSON_PATCH, MERGE, Operator, PROTOBUF, STRATEGIC, containers, images,
    stateful_set, writing,
};
use crate::sandbox::Sandbox;

type Body = http_body_util::combinators::BoxBody<Bytes, Infallible>;

/// Starts a proxy whose server is `answer`.
async fn behind<F>(
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    namespace: &str,
) -> (Operator, Sandbox)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "users": [{"name": "a", "user": {}}],
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = answer.clone();
            let service = hyper::service::service_fn(move |request| {
                futures::FutureExt::never_error(answer(request))
            });
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    });
    let folder = Sandbox::new();
    folder.write("kubeconfig", kubeconfig.to_string());
    (Operator::start_as(&folder.path().join("kubeconfig"), namespace, "").await, folder)
}

/// Hands requests on to the real server, and hangs at a chosen moment before or after one.
#[derive(Default)]
struct Trap {
    moments_left: AtomicUsize,
    sprung: Notify,
}

impl Trap {
    async fn moment(&self) {
        if self.moments_left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1))
            == Ok(1)
        {
            self.sprung.notify_one();
            std::future::pending().await
        }
    }

    async fn relay(
        self: Arc<Self>,
        server: kube::Client,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        head.headers.remove("host");
        // Checks of the echo run beside the write, in the name of an earlier read.
        let is_part_of_write =
            head.headers.get("user-agent").is_some_and(|agent| agent == "victim");
        let request = Request::from_parts(head, body.collect().await.unwrap().to_bytes().into());
        if is_part_of_write {
            self.moment().await;
        }
        let (head, body) = server.send(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap().to_bytes();
        if is_part_of_write {
            self.moment().await;
        }
        Response::builder()
            .status(head.status)
            .header("content-type", JSON)
            .body(Full::new(body).boxed())
            .unwrap()
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn killed_at_any_step_it_leaves_the_old_object_or_the_new_one_with_its_echo() {
    let ns = Namespace::new("kill").await;
    let _webhooks = (
        ns.webhook(Webhook::rounding()).await,
        ns.webhook(Webhook::sidecar().on_create_only()).await,
    );
    let (trap, server) = (Arc::new(Trap::default()), ns.client());
    let relay = Arc::clone(&trap);
    let (mut operator, _folder) =
        behind(move |request| Arc::clone(&relay).relay(server.clone(), request), ns.name()).await;

    for (round, (method, verb)) in
        [(Method::POST, JSON), (Method::PUT, JSON), (Method::PATCH, APPLY)].into_iter().enumerate()
    {
        let mut outcomes = Vec::new();
        for moment in 1.. {
            let mut set = stateful_set(&format!("db-{round}-{moment}"));
            let url =
                if method == Method::POST { operator.collection(&set) } else { operator.url(&set) };
            match method {
                Method::PUT => drop(operator.create(&set).await),
                Method::PATCH => drop(operator.write(&set, APPLY, &set).await.ok()),
                _ => {}
            }
            containers(&mut set)[0]["image"] = "db:2".into();
            containers(&mut set)[0]["resources"]["requests"]["cpu"] = "300m".into();
            trap.moments_left.store(moment, Ordering::SeqCst);
            let request = writing(method.clone(), &url, verb).header("user-agent", "victim");
            let has_finished = tokio::select! {
                answer = operator.send(request, set.to_string()) => answer.ok().is_object(),
                () = trap.sprung.notified() => false,
            };
            trap.moments_left.store(0, Ordering::SeqCst);
            operator.restart_proxy().await;

            let stored = ns.find(&set).await;
            let is_new = stored.as_ref().is_some_and(|stored| images(stored)[1] == "db:2");
            if let Some(mut stored) = stored {
                let mut view = operator.get(&set).await;
                let cpu = |set: &mut Value, index: usize| {
                    containers(set)[index]["resources"]["requests"]["cpu"].take()
                };
                let expected = if is_new { ["300m", "500m"] } else { ["100m", "250m"] };
                assert_eq!(
                    [cpu(&mut view, 0), cpu(&mut stored, 1)],
                    expected,
                    "{method} at {moment}"
                );
                assert_eq!(
                    [images(&view).len(), images(&stored).len()],
                    [2, 3],
                    "{method} at {moment}"
                );
            }
            outcomes.push(is_new);
            if has_finished {
                break;
            }
        }
        assert!(
            outcomes.len() > 6 && !outcomes[0] && outcomes.ends_with(&[true]),
            "{method}: {outcomes:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_restart_of_the_api_server_ends_watches_and_nothing_else() {
    let cluster = OwnCluster::start();
    let operator = Operator::start_as(&cluster.directory().join("kubeconfig"), "default", "").await;
    let set = stateful_set("db");
    operator.create(&set).await;
    let reordered = operator.write(&set, JSON, &crate::operator::shuffled(&set)).await.ok();
    let watch =
        Request::get(format!("{}?watch=true", operator.collection(&set))).body(Vec::new()).unwrap();
    let mut events = Box::pin(operator.client.request_stream(watch).await.unwrap().lines());
    events.next().await.unwrap().unwrap();

    cluster.restart_api_server().await;
    assert!(!matches!(events.next().await, Some(Ok(_))));
    assert_eq!(operator.get(&set).await["spec"], reordered["spec"]);
    let view =
        operator.modify(&set, |view| containers(view)[0]["image"] = "exporter:2".into()).await;
    assert_eq!(images(&view), ["exporter:2", "db:1"]);

    drop(cluster);
    let answer = operator.write(&set, MERGE, &set).await;
    assert_eq!(
        (answer.status, &answer.body["kind"], answer.headers.get("retry-after")),
        (502, &json!("Status"), None)
    );
}

#[tokio::test]
async fn retry_after_reaches_the_operator_from_any_step() {
    let busy = async |_| {
        Response::builder()
            .status(429)
            .header("retry-after", "3")
            .body(Full::from("busy").boxed())
            .unwrap()
    };
    let (operator, _folder) = behind(busy, "a").await;
    let set = stateful_set("db");
    let create = operator
        .send(writing(Method::POST, &operator.collection(&set), JSON), set.to_string())
        .await;
    let get = operator.send(Request::get(operator.url(&set)), "").await;
    for answer in [
        create,
        get,
        operator.write(&set, JSON, &set).await,
        operator.write(&set, APPLY, &set).await,
    ] {
        assert_eq!((answer.status, &answer.headers["retry-after"]), (429, &"3".parse().unwrap()));
    }
}

#[tokio::test]
async fn a_body_that_cannot_be_read_passes_untouched_and_is_counted() {
    let mirror = async |request: Request<Incoming>| {
        let body = request.into_body().collect().await.unwrap().to_bytes();
        let hash = json!(xxhash_rust::xxh3::xxh3_64(&body)).to_string();
        Response::builder().status(400).body(Full::from(hash).boxed()).unwrap()
    };
    let (operator, _folder) = behind(mirror, "a").await;
    let url = operator.url(&stateful_set("db"));
    let oversized = format!(r#"{{"a": "{}"}}"#, "x".repeat(40 << 20));
    let bodies = [
        "",
        "{",
        "null",
        "\u{0}",
        r#"{"metadata": 1}"#,
        "k8s\0\n",
        &"[".repeat(100_000),
        &oversized,
    ];
    let media_types = [JSON, PROTOBUF, JSON_PATCH, MERGE, STRATEGIC, APPLY, "application/cbor"];
    for (body, media_type) in
        bodies.iter().flat_map(|body| media_types.map(|media_type| (body, media_type)))
    {
        if body.len() < 1 << 20 || media_type == JSON {
            let Answer { body: hash, .. } =
                operator.send(writing(Method::PATCH, &url, media_type), *body).await;
            assert_eq!(hash, xxhash_rust::xxh3::xxh3_64(body.as_bytes()), "{media_type}");
        }
    }
    assert_eq!([operator.metric("unreadable").await, operator.metric("too_large").await], [49, 1]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn clients_that_stall_cost_little_memory_and_hold_up_no_other() {
    let event = json!({"type": "ADDED", "object": {"metadata": {"annotations": {"permadiff/echo": "x".repeat(60_000)}}, "spec": "x".repeat(60_000)}});
    let (event, sent) = (Bytes::from(format!("{event}\n")), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&sent);
    let endless = move |request: Request<Incoming>| {
        let (event, counter) = (event.clone(), Arc::clone(&counter));
        let frames = futures::stream::repeat_with(move || {
            counter.fetch_add(1, Ordering::SeqCst);
            Ok(Frame::data(event.clone()))
        });
        let response = match request.uri().query() {
            Some("watch=true") => Response::builder()
                .header("content-type", JSON)
                .body(BodyExt::boxed(StreamBody::new(frames))),
            _ => Response::builder().status(404).body(Full::from("").boxed()),
        };
        std::future::ready(response.unwrap())
    };
    let (operator, _folder) = behind(endless, "a").await;
    let set = stateful_set("db");
    operator.write(&set, JSON, &set).await;
    let before = operator.proxy.peak_mebibytes();

    let mut stalled = Vec::new();
    for _ in 0..8 {
        let watch = Request::get(format!("{}?watch=true", operator.collection(&set)));
        stalled.push(operator.client.send(watch.body(Vec::new().into()).unwrap()).await.unwrap());
    }
    let mut silent = Vec::new();
    for _ in 0..100 {
        silent.push(tokio::net::TcpStream::connect(&operator.address).await.unwrap());
    }
    eventually("the proxy has stopped reading", async || {
        let earlier = sent.load(Ordering::SeqCst);
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        (sent.load(Ordering::SeqCst) == earlier).then_some(())
    })
    .await;
    assert_eq!(operator.write(&set, JSON, &set).await.status, 404);
    assert!(
        operator.proxy.peak_mebibytes() < before + 24,
        "{} MiB after {before}",
        operator.proxy.peak_mebibytes()
    );
}
