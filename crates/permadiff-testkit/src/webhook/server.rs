//! The HTTPS side of a webhook.

use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::Behaviour;

/// Outlives each test's runtime, and keeps answering while a test blocks on a child process.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime")
});

/// Starts serving on a free loopback port, and returns the webhook's `clientConfig`.
pub(super) fn serve(behaviour: Behaviour) -> Value {
    let identity = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])
        .expect("a certificate");
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum ciphers, which a test on loopback can do without"
    )]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("TLS versions")
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key.into())
        .expect("a TLS configuration");
    let tls = TlsAcceptor::from(Arc::new(config));

    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
    listener.set_nonblocking(true).expect("a non-blocking socket");
    let address = listener.local_addr().expect("a bound socket");
    RUNTIME.spawn(async move {
        let listener = TcpListener::from_std(listener).expect("a listener");
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(converse(stream, tls.clone(), behaviour.clone()));
        }
    });
    json!({"url": format!("https://{address}/"), "caBundle": BASE64_STANDARD.encode(identity.cert.pem())})
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, behaviour: Behaviour) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(tls.accept(stream).await?);
    let service = service_fn(|request| review(request, behaviour.clone()));
    Ok(http1::Builder::new().serve_connection(stream, service).await?)
}

async fn review(
    request: Request<Incoming>,
    behaviour: Behaviour,
) -> anyhow::Result<Response<String>> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let mut response = json!({"uid": review["request"]["uid"], "allowed": false});
    match behaviour {
        Behaviour::Mutate(mutate) => {
            let original = &review["request"]["object"];
            let mut object = original.clone();
            tokio::task::block_in_place(|| mutate(&mut object));
            response["allowed"] = true.into();
            if object != *original {
                let patch = serde_json::to_vec(&json_patch::diff(original, &object))?;
                response["patchType"] = "JSONPatch".into();
                response["patch"] = BASE64_STANDARD.encode(patch).into();
            }
        }
        Behaviour::Deny(message) => response["status"] = json!({"message": message}),
        Behaviour::DenyUnlessDryRun => response["allowed"] = review["request"]["dryRun"].clone(),
        Behaviour::Down => anyhow::bail!("an error makes hyper close the connection"),
    }
    let answer = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder().header("Content-Type", "application/json").body(answer.to_string())?)
}
