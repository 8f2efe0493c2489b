//! A stand-in API server with TLS, on loopback. It has no objects, and notes each request.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::support::{Sandbox, config_map};

/// Exits with 1 if it reaches the server, because the object is missing there.
pub const DIFF: &str = "diff -f a.json";

pub struct TlsServer {
    pub address: SocketAddr,
    /// The server's certificate, which is its own authority, and its key, in PEM.
    pub certificate: String,
    pub key: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl TlsServer {
    pub fn start() -> Self {
        Self::with_certificate(|_| {})
    }

    pub fn with_certificate(edit: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut parameters);
        let key = KeyPair::generate().unwrap();
        let certificate = parameters.self_signed(&key).unwrap();

        #[allow(deprecated, reason = "a test on loopback needs no post-quantum ciphers")]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients.allow_unauthenticated().build().unwrap())
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            );
        let config = Arc::new(config.unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            certificate: certificate.pem(),
            key: key.serialize_pem(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                let requests = requests.clone();
                std::thread::spawn(move || serve(BufReader::new(stream), &requests));
            }
        });
        server
    }

    /// With a kubeconfig that trusts this server, and has these fields as well.
    pub fn sandbox(&self, cluster: Value, user: Value) -> Sandbox {
        let mut fields = json!({"server": format!("https://{}", self.address), "certificate-authority": "ca.pem"});
        fields.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        let kubeconfig = json!({
            "current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": fields}], "users": [{"name": "u", "user": user}],
        });
        let sandbox = Sandbox::new().env("KUBECONFIG", "config");
        sandbox.objects("config", [&kubeconfig]).objects("a.json", [&config_map("a", "1")]);
        sandbox.write("ca.pem", &self.certificate);
        sandbox
    }

    /// The head of each request, and then a line on its client certificate if it had one.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// The token `revoked` is good only for `/version`, and the object `stalled` never arrives.
fn serve(
    mut stream: BufReader<StreamOwned<ServerConnection, TcpStream>>,
    requests: &Mutex<Vec<String>>,
) -> io::Result<()> {
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if stream.read_line(&mut request)? == 0 {
                return Ok(());
            }
        }
        if let Some(chain) = stream.get_ref().conn.peer_certificates() {
            request += &format!("certificate: {:?}", chain[0]);
        }
        let resource = json!({"name": "configmaps", "kind": "ConfigMap", "namespaced": true});
        let failure = |code: u16| (code, json!({"kind": "Status", "code": code}));
        let (code, body) = match request.split(' ').nth(1).unwrap() {
            _ if request.contains("Bearer wrong") => failure(401),
            "/version" => (200, json!({})),
            _ if request.contains("Bearer revoked") => failure(401),
            "/api/v1" => (200, json!({"resources": [resource]})),
            _ => failure(404),
        };
        let body = body.to_string();
        let length = body.len() + usize::from(request.contains("/stalled"));
        requests.lock().unwrap().push(request);
        write!(
            stream.get_mut(),
            "HTTP/1.1 {code} Staged\r\nContent-Length: {length}\r\n\r\n{body}"
        )?;
    }
}
