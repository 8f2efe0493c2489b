//! What an operator's write stores.

use http::{Method, Request};
use http_body_util::BodyExt;
use permadiff_testkit::{Namespace, Webhook, eventually};
use serde_json::{Value, json};

use crate::operator::{
    APPLY, JSON, JSON_PATCH, MERGE, Operator, POD, PROTOBUF, STRATEGIC, containers, images,
    shuffled, stateful_set, writes, writing,
};
use crate::sandbox::Sandbox;

/// Asks for all of `desired`, in the form that the media type has.
async fn sync(operator: &Operator, media_type: &str, desired: &Value) -> Value {
    let mut body = desired.clone();
    match media_type {
        JSON_PATCH => body = json!([{"op": "replace", "path": "/spec", "value": desired["spec"]}]),
        STRATEGIC => containers(&mut body).push(json!({"$patch": "replace"})),
        _ => {}
    }
    operator.write(desired, media_type, &body).await.ok()
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn under_every_verb_a_shuffle_rolls_nothing_and_a_real_change_rolls_once() {
    let ns = Namespace::new("verbs").await;
    let _webhooks = (
        ns.webhook(Webhook::rounding()).await,
        ns.webhook(Webhook::sidecar().on_create_only()).await,
    );
    let operator = Operator::start(&ns, "").await;
    for (index, verb) in [JSON, JSON_PATCH, MERGE, STRATEGIC, APPLY].into_iter().enumerate() {
        let mut set = stateful_set(&format!("db{index}"));
        if verb == APPLY {
            sync(&operator, verb, &set).await
        } else {
            operator.create(&set).await
        };
        let template = ns.get(&set).await["spec"]["template"].take();

        set["spec"]["minReadySeconds"] = 5.into();
        let view = sync(&operator, verb, &shuffled(&set)).await;
        assert_eq!(images(&view), ["exporter:1", "db:1"], "{verb}");
        let stored = ns.get(&set).await;
        assert_eq!(
            (&stored["spec"]["template"], &stored["spec"]["minReadySeconds"]),
            (&template, &json!(5)),
            "{verb}"
        );
        assert_eq!(ns.revision(&set).await, 1, "{verb}");

        containers(&mut set)[0]["image"] = "db:2".into();
        assert_eq!(images(&sync(&operator, verb, &set).await), ["db:2", "exporter:1"], "{verb}");
        assert_eq!(ns.revision(&set).await, 2, "{verb}");
        containers(&mut set).pop();
        assert_eq!(images(&sync(&operator, verb, &set).await), ["db:2"], "{verb}");
        let stored = ns.get(&set).await;
        assert_eq!(images(&stored), ["registry.example/proxy:1", "db:2"], "{verb}");
        assert_eq!(stored.pointer(POD).unwrap()["tolerations"][0]["key"], "mesh", "{verb}");

        sync(&operator, verb, &set).await;
        assert_eq!(
            (ns.revision(&set).await, &ns.get(&set).await["metadata"]["generation"]),
            (3, &stored["metadata"]["generation"]),
            "{verb}"
        );
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_write_by_position_or_of_a_label_spares_a_hidden_sidecar() {
    let ns = Namespace::new("hidden").await;
    let _sidecar = ns.webhook(Webhook::sidecar().on_create_only()).await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    operator.create(&set).await;
    operator.modify(&set, |view| view["metadata"]["labels"]["tier"] = "gold".into()).await;
    assert_eq!(ns.revision(&set).await, 1);

    let path = |place: &str| format!("{POD}/containers/{place}");
    let beyond = json!([{"op": "replace", "path": path("2/image"), "value": "db:2"}]);
    assert_eq!(operator.write(&set, JSON_PATCH, &beyond).await.status, 422);
    // The server takes the last two, though RFC 6902 does not.
    let patch = json!([
        {"op": "replace", "path": path("0/image"), "value": "db:2"},
        {"op": "test", "path": path("0/workingDir"), "value": null},
        {"op": "replace", "path": path("0/workingDir"), "value": "/data"},
    ]);
    let direct = Request::patch(format!("{}?dryRun=All", operator.url(&set)))
        .header("content-type", JSON_PATCH);
    ns.client().request_text(direct.body(patch.to_string().into_bytes()).unwrap()).await.unwrap();
    operator.write(&set, JSON_PATCH, &patch).await.ok();
    assert_eq!(images(&ns.get(&set).await), ["registry.example/proxy:1", "db:2", "exporter:1"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn admission_works_its_values_out_afresh_for_a_real_change() {
    let ns = Namespace::new("afresh").await;
    let webhook = Webhook::new(|set| {
        let wants_mesh = set["spec"]["template"]["metadata"]["labels"]["mesh"] == "on";
        let containers = containers(set);
        let resources = &mut containers[0]["resources"];
        if resources["limits"].is_null() {
            resources["limits"] = resources["requests"].clone();
        }
        if wants_mesh && containers.len() == 2 {
            containers.push(json!({"name": "mesh", "image": "mesh:1"}));
        }
    });
    let _webhook = ns.webhook(webhook).await;
    let (operator, mut set) = (Operator::start(&ns, "").await, stateful_set("db"));
    set["spec"]["template"]["metadata"]["labels"]["mesh"] = "on".into();
    operator.create(&set).await;

    operator
        .modify(&set, |view| containers(view)[0]["resources"]["requests"]["cpu"] = "2".into())
        .await;
    let mut stored = ns.get(&set).await;
    assert_eq!(
        (images(&stored).len(), &containers(&mut stored)[0]["resources"]["limits"]["cpu"]),
        (3, &json!("2"))
    );
    operator
        .modify(&set, |view| view["spec"]["template"]["metadata"]["labels"]["mesh"] = "off".into())
        .await;
    assert_eq!(images(&ns.get(&set).await), ["db:1", "exporter:1"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn a_webhook_that_changes_its_mind_at_every_call_rolls_nothing() {
    let append = Webhook::new(|set| {
        let pod = set.pointer_mut(POD).unwrap();
        let tolerations = pod["tolerations"].as_array().into_iter().flatten().cloned();
        pod["tolerations"] =
            tolerations.chain([json!({"key": "more", "operator": "Exists"})]).collect();
    });
    for (webhook, verb) in
        [(Webhook::stamping(), MERGE), (Webhook::stamping(), APPLY), (append, MERGE)]
    {
        let ns = Namespace::new("stamp").await;
        let _webhook = ns.webhook(webhook).await;
        let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
        if verb == APPLY {
            sync(&operator, verb, &set).await
        } else {
            operator.create(&set).await
        };
        let template = ns.get(&set).await["spec"]["template"].take();
        sync(&operator, verb, &set).await;
        sync(&operator, verb, &shuffled(&set)).await;
        assert_eq!(ns.get(&set).await["spec"]["template"], template, "{verb}");
    }
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_object_older_than_the_proxy_is_adopted_without_a_roll() {
    let ns = Namespace::new("adopt").await;
    let _autopilot = ns.webhook(Webhook::autopilot()).await;
    let mut set = stateful_set("db");
    set.pointer_mut(POD).unwrap()["tolerations"] = json!([{"key": "a"}, {"key": "b"}]);
    let template = ns.create(&set).await["spec"]["template"].take();
    let operator = Operator::start(&ns, "").await;
    let mut desired = shuffled(&set);
    desired.pointer_mut(POD).unwrap()["tolerations"] = json!([{"key": "b"}, {"key": "a"}]);

    let audit = ns.audit();
    for _ in 0..3 {
        let mut view = operator.modify(&set, |view| view["spec"] = desired["spec"].clone()).await;
        assert_eq!(
            containers(&mut view)[1]["resources"],
            json!({"requests": {"cpu": "100m", "memory": "1073741824"}})
        );
    }
    eventually("the echo is confirmed", async || {
        (operator.metric("echo_confirmed").await > 0).then_some(())
    })
    .await;
    assert_eq!((writes(&audit), &ns.get(&set).await["spec"]["template"]), (1, &template));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_order_is_stored_only_once_the_operator_keeps_to_it() {
    let ns = Namespace::new("order").await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    assert_eq!(operator.create(&set).await["metadata"]["annotations"], Value::Null);
    let audit = ns.audit();
    for desired in [&shuffled(&set), &set].repeat(3) {
        sync(&operator, JSON, desired).await;
    }
    assert_eq!(writes(&audit), 1);
    assert_eq!(images(&sync(&operator, JSON, &set).await), ["db:1", "exporter:1"]);
    assert_eq!((writes(&audit), ns.revision(&set).await), (2, 1));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn an_order_that_has_meaning_is_written() {
    let ns = Namespace::new("meaning").await;
    let (operator, mut set) = (Operator::start(&ns, "").await, stateful_set("db"));
    containers(&mut set)[1]["lifecycle"] = json!({"postStart": {"exec": {"command": ["wait"]}}});
    containers(&mut set)[0]["args"] = json!(["a", "b"]);
    operator.create(&set).await;
    containers(&mut set)[0]["args"] = json!(["b", "a"]);
    sync(&operator, JSON, &set).await;
    assert_eq!(containers(&mut ns.get(&set).await)[0]["args"], json!(["b", "a"]));
    containers(&mut set).reverse();
    sync(&operator, JSON, &set).await;
    assert_eq!(images(&ns.get(&set).await), ["exporter:1", "db:1"]);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_proxys_rules_apply_and_an_annotations_do_not() {
    let ns = Namespace::new("rules").await;
    let rules = |rule: Value| {
        json!({"apiVersion": "permadiff/v1", "kind": "Rules", "rules": [rule]}).to_string()
    };
    let folder = Sandbox::new();
    let rule =
        json!({"ignore": ["spec.template.metadata.annotations.time"], "ignoreManagers": ["tuner"]});
    folder.write("rules.yaml", rules(rule));
    let operator =
        Operator::start(&ns, &format!("--rules {}/rules.yaml", folder.path().display())).await;

    for (name, verb) in [("put", JSON), ("apply", APPLY)] {
        let mut set = stateful_set(name);
        set["metadata"]["annotations"]["permadiff/rules"] =
            rules(json!({"ignore": ["spec"]})).into();
        let mut at = |time: &str, image: &str| {
            set["spec"]["template"]["metadata"]["annotations"]["time"] = time.into();
            containers(&mut set)[0]["image"] = image.into();
            set.clone()
        };
        let first = at("1", "db:1");
        if verb == APPLY {
            sync(&operator, verb, &first).await
        } else {
            operator.create(&first).await
        };
        ns.edit_as(
            "tuner",
            &first,
            json!({"spec": {"template": {"spec": {"priorityClassName": "high"}}}}),
        )
        .await;
        let revision = ns.revision(&first).await;

        for (time, image, rolls) in [("2", "db:1", 0), ("2", "db:2", 1), ("3", "db:3", 2)] {
            let view = sync(&operator, verb, &at(time, image)).await;
            let stored = ns.get(&first).await;
            let times = [&view, &stored]
                .map(|set| &set["spec"]["template"]["metadata"]["annotations"]["time"]);
            assert_eq!((times, images(&stored)[0]), ([&json!(time), &json!("1")], image), "{verb}");
            assert_eq!(stored.pointer(POD).unwrap()["priorityClassName"], "high", "{verb}");
            assert_eq!(ns.revision(&first).await, revision + rolls, "{verb}");
        }
    }
    assert_eq!(operator.metric("echo_withdrawn").await, 0);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn protobuf_is_read_unless_it_has_a_field_of_a_newer_kubernetes() {
    let ns = Namespace::new("protobuf").await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    ns.create(&set).await;
    ns.revision(&set).await;
    let get = Request::get(operator.url(&set))
        .header("accept", PROTOBUF)
        .body(Vec::new().into())
        .unwrap();
    let bytes = ns
        .client()
        .send(get)
        .await
        .unwrap()
        .into_body()
        .collect()
        .await
        .unwrap()
        .to_bytes()
        .to_vec();
    let put = || writing(Method::PUT, &operator.url(&set), PROTOBUF);

    let audit = ns.audit();
    operator.send(put(), bytes.clone()).await.ok();
    assert_eq!((writes(&audit), operator.metric("absorbed").await), (0, 1));

    // Turns the container's terminationMessagePolicy, which is field 20, into field 120.
    let mut newer = bytes;
    let at = newer.windows(7).position(|window| window == b"\xa2\x01\x04File").unwrap();
    newer.splice(at..at + 2, *b"\xc2\x07");
    operator.send(put(), newer).await.ok();
    assert_eq!((writes(&audit), operator.metric("unreadable").await), (1, 1));
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn conflicts_errors_warnings_and_dry_runs_are_the_servers() {
    let ns = Namespace::new("errors").await;
    let _autopilot = ns.webhook(Webhook::autopilot()).await;
    let (operator, set) = (Operator::start(&ns, "").await, stateful_set("db"));
    let stale = operator.create(&set).await;
    ns.merge_as("other", &set, json!({"spec": {"minReadySeconds": 3}})).await;
    let with =
        |field: &str, value: Value| crate::sandbox::with(&set, &format!("/spec/{field}"), value);
    let failure = async |media_type: &str, body: &Value| {
        let answer = operator.write(&set, media_type, body).await;
        (answer.status, answer.body["message"].as_str().unwrap_or_default().to_owned())
    };

    let audit = ns.audit();
    for (media_type, body, status, text) in [
        (JSON, &stale, 409, "the object has been modified"),
        (
            MERGE,
            &json!({"metadata": {"resourceVersion": "1"}}),
            409,
            "the object has been modified",
        ),
        (APPLY, &with("minReadySeconds", json!(4)), 409, r#"with "other""#),
        (MERGE, &with("serviceName", json!("other")), 422, "Forbidden"),
        (JSON, &with("replicas", json!("many")), 400, "cannot unmarshal"),
    ] {
        let (code, message) = failure(media_type, body).await;
        assert!(code == status && message.contains(text), "{media_type}: {code} {message}");
    }
    let again = operator
        .send(writing(Method::POST, &operator.collection(&set), JSON), set.to_string())
        .await;
    assert_eq!(again.body["reason"], "AlreadyExists");
    let dry =
        Request::patch(format!("{}?dryRun=All", operator.url(&set))).header("content-type", MERGE);
    assert_eq!(
        operator.send(dry, with("replicas", json!(7)).to_string()).await.ok()["spec"]["replicas"],
        7
    );
    assert_eq!(writes(&audit), 0);

    let warned = operator.write(&set, MERGE, &with("replica", json!(1))).await;
    assert!(warned.headers["warning"].to_str().unwrap().contains("spec.replica"), "{warned:?}");
    // The annotation is the creator's, which must not stand in the way of an apply.
    let mut applied = set.clone();
    containers(&mut applied)[0]["resources"].take();
    containers(&mut applied).push(json!({"name": "new", "image": "new:1"}));
    assert_eq!(images(&sync(&operator, APPLY, &applied).await).len(), 3);
}

#[tokio::test]
#[ignore = "needs a cluster: run scripts/test"]
async fn the_sidecar_needs_and_lends_no_rights() {
    let ns = Namespace::new("rights").await;
    let _sidecar = ns.webhook(Webhook::sidecar().on_create_only()).await;
    let user = ns.user(json!([{"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": ["create", "list", "patch"]}])).await;
    let operator = Operator::start_as(user.kubeconfig(), ns.name(), "").await;
    let set = stateful_set("db");
    operator.create(&set).await;
    let patch =
        json!([{"op": "replace", "path": format!("{POD}/containers/0/image"), "value": "db:2"}]);
    let view = operator.write(&set, JSON_PATCH, &patch).await.ok();
    assert_eq!(images(&ns.get(&set).await), ["registry.example/proxy:1", "db:2", "exporter:1"]);
    assert_eq!(
        operator
            .write(&set, JSON, &crate::sandbox::with(&view, "/metadata/resourceVersion", ""))
            .await
            .status,
        403
    );

    let address = format!("https://{}", operator.address);
    let mut kubectl = std::process::Command::new("kubectl");
    kubectl.env("KUBECONFIG", "/dev/null").args(["--server", &address, "--certificate-authority"]);
    kubectl.arg(operator.folder.path().join("account/ca.crt")).args([
        "--username=x",
        "--password=x",
        "get",
        "--raw",
        &operator.collection(&set),
    ]);
    crate::sandbox::Run::of(&mut kubectl, "").exits(1).warns("system:anonymous");
    assert!(!operator.proxy.log().contains("eyJ"), "a token is in the log");
}
