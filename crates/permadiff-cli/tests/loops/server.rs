//! A stand-in API server on loopback, for the faults that a shared real one cannot be given.
//!
//! It serves ConfigMaps and Secrets. Every other kind is empty.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use permadiff_testkit::eventually;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub struct Server {
    state: Arc<Mutex<State>>,
    folder: Sandbox,
}

#[derive(Default)]
struct State {
    version: u64,
    /// By resource and name.
    objects: BTreeMap<(String, String), Value>,
    watches: Vec<(String, Arc<TcpStream>)>,
    /// The events so far, with their resource and version, for a watch that resumes.
    history: Vec<(String, u64, Value)>,
    /// Requests that hold this text get their headers, and then nothing.
    stalled: Option<&'static str>,
    /// The status with which to answer for paths that end in this way.
    failure: Option<(&'static str, u16)>,
    has_failed_a_request: bool,
    /// Sent to the first watch on ConfigMaps.
    script: Vec<Value>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { state: Arc::default(), folder: Sandbox::new() };
        let kubeconfig = json!({
            "current-context": "test", "clusters": [{"name": "test", "cluster": {"server": url}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": "shop"}}],
        });
        server.folder.write("kubeconfig", kubeconfig.to_string());
        let state = server.state.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || answer(connection, &state));
            }
        });
        server
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// For a `watch` that ends by itself.
    pub fn sandbox(&self) -> Sandbox {
        Sandbox::new().env("KUBECONFIG", self.kubeconfig().to_str().unwrap())
    }

    /// Stores an object once its kind is watched, and tells the watch.
    pub async fn store(&self, object: &Value) {
        let resource = resource_of(object);
        self.await_watch(&resource).await;
        let event = json!({"type": "MODIFIED", "object": self.store_unseen(object)});
        let mut state = self.state.lock().unwrap();
        for (_, watch) in state.watches.iter().filter(|(own, _)| *own == resource) {
            // The client may have hung up to start its next round.
            let _ = writeln!(&**watch, "{event}");
        }
        let version = state.version;
        state.history.push((resource, version, event));
    }

    /// Stores an object while the connections of the open watches lose all that is sent.
    pub async fn store_lost(&self, object: &Value) {
        self.await_watch(&resource_of(object)).await;
        let event = json!({"type": "MODIFIED", "object": self.store_unseen(object)});
        let mut state = self.state.lock().unwrap();
        let version = state.version;
        state.history.push((resource_of(object), version, event));
    }

    pub async fn await_watch(&self, resource: &str) {
        let watched = |state: &State| state.watches.iter().any(|(own, _)| own == resource);
        eventually("a watch is open", async || watched(&self.state.lock().unwrap()).then_some(()))
            .await;
    }

    /// Leaves the requests that hold `text` open and unanswered from now on.
    pub fn stall(&self, text: &'static str) {
        self.state.lock().unwrap().stalled = Some(text);
    }

    /// Stores an object that only the next list shows.
    pub fn store_unseen(&self, object: &Value) -> Value {
        let (mut state, mut object) = (self.state.lock().unwrap(), object.clone());
        state.version += 1;
        object["metadata"]["resourceVersion"] = state.version.to_string().into();
        object["metadata"]["namespace"] = "shop".into();
        let name = object["metadata"]["name"].as_str().unwrap().to_owned();
        state.objects.insert((resource_of(&object), name), object.clone());
        object
    }

    /// Has the first watch on ConfigMaps begin with these versions.
    pub fn script(&self, versions: impl IntoIterator<Item = Value>) {
        let versions = versions.into_iter().map(|version| self.store_unseen(&version)).collect();
        self.state.lock().unwrap().script = versions;
    }

    /// Ends every watch as a compaction does.
    pub fn expire_watches(&self) {
        for (_, watch) in self.state.lock().unwrap().watches.drain(..) {
            let _ = writeln!(&*watch, "{}", json!({"type": "ERROR", "object": status(410)}));
        }
    }

    /// Drops the watches on the paths that end in `ending`, and answers them with `code`.
    pub fn fail(&self, ending: &'static str, code: u16) {
        let mut state = self.state.lock().unwrap();
        (state.failure, state.has_failed_a_request) = (Some((ending, code)), false);
        state.watches.retain(|(resource, _)| !resource.ends_with(ending));
    }

    pub async fn await_failed_request(&self) {
        let failed = async || self.state.lock().unwrap().has_failed_a_request.then_some(());
        eventually("a request has failed", failed).await;
    }

    pub fn recover(&self) {
        self.state.lock().unwrap().failure = None;
    }
}

fn resource_of(object: &Value) -> String {
    format!("{}s", object["kind"].as_str().unwrap().to_lowercase())
}

fn status(code: u16) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": "Staged", "message": "staged failure"})
}

fn answer(mut connection: TcpStream, shared: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&connection).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(target) = request.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(());
    };
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let resource = path.trim_end_matches('/').rsplit('/').next().unwrap();
    let mut state = shared.lock().unwrap();
    let failure = state.failure.filter(|(end, _)| path.ends_with(end) && resource != "version");
    state.has_failed_a_request |= failure.is_some();
    let code = failure.map_or(200, |(_, code)| code);
    write!(connection, "HTTP/1.1 {code} Staged\r\nConnection: close\r\n\r\n")?;
    if state.stalled.is_some_and(|text| target.contains(text)) {
        drop(state);
        return io::copy(&mut connection, &mut io::sink()).map(drop);
    }
    let number = |name: &str| {
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.parse::<u64>().ok()).unwrap()
    };
    let body = match resource {
        _ if failure.is_some() => status(code),
        "version" => json!({}),
        "shop" => json!({"metadata": {"name": "shop"}}),
        "apis" => json!({"groups": []}),
        "v1" => {
            let served = ["ConfigMap", "Secret", "Event"].map(|kind| {
                let name = kind.to_lowercase();
                json!({"name": format!("{name}s"), "singularName": name, "kind": kind, "namespaced": true, "verbs": ["watch"]})
            });
            json!({"groupVersion": "v1", "resources": served})
        }
        _ if query.contains("watch=true") => {
            let script = if resource == "configmaps" { state.script.split_off(0) } else { vec![] };
            for object in script {
                writeln!(connection, "{}", json!({"type": "MODIFIED", "object": object}))?;
            }
            for (own, version, event) in &state.history {
                if own == resource && *version > number("resourceVersion=") {
                    writeln!(connection, "{event}")?;
                }
            }
            // The connection closes when it leaves the list.
            let connection = Arc::new(connection);
            let own = Arc::downgrade(&connection);
            state.watches.push((resource.to_owned(), connection));
            drop(state);
            std::thread::sleep(Duration::from_secs(number("timeoutSeconds=")));
            shared.lock().unwrap().watches.retain(|(_, watch)| Arc::as_ptr(watch) != own.as_ptr());
            return Ok(());
        }
        _ => {
            let own = state.objects.iter().filter(|((own, _), _)| own == resource);
            let items: Vec<_> = own.map(|(_, object)| object).collect();
            json!({"metadata": {"resourceVersion": state.version.to_string()}, "items": items})
        }
    };
    write!(connection, "{body}")
}
