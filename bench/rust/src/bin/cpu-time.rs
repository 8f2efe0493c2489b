//! Repeats one piece of work, and prints what it costs once as JSON.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Result, anyhow, bail};
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Service};
use kube::client::Body;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use permadiff::Comparer;
use permadiff_kube::{Action, Syncer};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_str, json};

const USAGE: &str =
    "usage: cpu-time parse|parsed|typed|steady DESIRED LIVE, or cpu-time command ARG...";
const TURN_SECONDS: f64 = 0.2;
/// The unit of `ru_maxrss`.
const RSS_BYTES: i64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let sample = match &args[..] {
        [work, program, args @ ..] if work == "command" => command(program, args)?,
        [work, desired, live] => {
            library(work, &fs::read_to_string(desired)?, &fs::read_to_string(live)?)?
        }
        _ => bail!(USAGE),
    };
    println!("{sample}");
    Ok(())
}

fn library(work: &str, desired: &str, live: &str) -> Result<Value> {
    let comparer = Comparer::new().field_manager("owner");
    let parse = || anyhow::Ok((from_str::<Value>(desired)?, from_str::<Value>(live)?));
    let values = parse()?;
    match (work, values.0["kind"].as_str()) {
        ("parse", _) => repeat(UsageWho::RUSAGE_SELF, || parse().map(black_box).map(|_| false)),
        ("parsed", _) => repeat(UsageWho::RUSAGE_SELF, || {
            Ok(!black_box(comparer.compare_values(&values.0, &values.1)?).changes().is_empty())
        }),
        ("typed", Some("Service")) => typed::<Service>(&comparer, desired, live),
        ("typed", Some("StatefulSet")) => typed::<StatefulSet>(&comparer, desired, live),
        ("steady", Some("Service")) => steady::<Service>(comparer, desired, live),
        ("steady", Some("StatefulSet")) => steady::<StatefulSet>(comparer, desired, live),
        _ => bail!(USAGE),
    }
}

fn typed<K>(comparer: &Comparer, desired: &str, live: &str) -> Result<Value>
where
    K: Serialize + DeserializeOwned,
{
    let (desired, live): (K, K) = (from_str(desired)?, from_str(live)?);
    repeat(UsageWho::RUSAGE_SELF, || {
        Ok(!black_box(comparer.compare(&desired, &live)?).changes().is_empty())
    })
}

/// The same sync again and again, through a client that fails every request.
fn steady<K>(comparer: Comparer, desired: &str, live: &str) -> Result<Value>
where
    K: Serialize + DeserializeOwned,
{
    let (desired, live): (K, K) = (from_str(desired)?, from_str(live)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let _inside = runtime.enter();
    let no_server = tower::service_fn(|_: http::Request<Body>| async {
        Err::<http::Response<Body>, _>(anyhow!("a steady sync made a request"))
    });
    let syncer = Syncer::with_comparer(kube::Client::new(no_server, "default"), comparer);
    repeat(UsageWho::RUSAGE_SELF, || {
        let synced = runtime.block_on(syncer.sync(&desired).live(Some(&live)).into_future())?;
        Ok(black_box(synced).action() != Action::Unchanged)
    })
}

/// A child's peak memory starts at its parent's, so this small program has to be the parent.
fn command(program: &str, args: &[String]) -> Result<Value> {
    let mut sample = repeat(UsageWho::RUSAGE_CHILDREN, || {
        let output = Command::new(program).args(args).stdout(Stdio::null()).output()?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 1),
            _ => bail!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)),
        }
    })?;
    sample["bytes"] = (getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() * RSS_BYTES).into();
    Ok(sample)
}

/// Works once to warm up, then in doubling batches. The work says whether it saw a change.
fn repeat(who: UsageWho, work: impl Fn() -> Result<bool>) -> Result<Value> {
    let clock = || {
        let usage = getrusage(who)?;
        anyhow::Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
    };
    let changed = work()?;
    let (start, mut calls) = (clock()?, 0);
    while clock()? - start < TURN_SECONDS {
        for _ in 0..=calls {
            work()?;
        }
        calls = 2 * calls + 1;
    }
    Ok(json!({"seconds": (clock()? - start) / f64::from(calls), "changed": changed}))
}
