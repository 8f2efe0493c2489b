//! Credentials outside Secrets. Each test's credentials have `hunter` in them.

use permadiff::credential::{hide, hide_in_message, is_hidden};
use permadiff::{Comparer, Path, Report};
use serde_json::{Value, json};

use crate::support::{container, custom, object, owner, pod, settings};

fn versions(new: &Value, old: &Value) -> Report {
    Comparer::new().compare_versions(new, old).unwrap()
}

/// The text as a report shows it, once under the name `key`.
fn shown(key: &str, text: &str) -> String {
    let mut desired = settings("other: x");
    desired["data"][key] = text.into();
    let report = versions(&desired, &settings("other: x"));
    report.changes()[0].desired().unwrap().as_str().unwrap().to_owned()
}

#[test]
fn a_name_tells_of_a_credential() {
    let names = "db_password PGPASSWORD adminPassword spring.datasource.password DB_PASS MYSQL_PWD \
        PASSWORD_2 PASSWORD_ADMIN API_TOKEN TOKEN_GITHUB apiKey APIKey api-key AWS_SECRET_ACCESS_KEY \
        SECRET_KEY_BASE clientSecret JWT_SECRET private_key credentials.json .htpasswd \
        ENCRYPTION_KEY example.com/auth-token requirepass Authorization PROXY_PASS";
    for name in names.split(' ') {
        assert_eq!(shown(name, "hunter"), "(hidden)", "{name}");
    }
}

#[test]
fn a_name_that_is_only_about_a_credential_hides_nothing() {
    let names = "secretName existingSecret existingSecretPasswordKey passwordKey passwordSecret \
        tlsSecret imagePullSecret PASSWORD_FILE token_path tokenUrl TOKEN_TTL max_tokens \
        MAX_NEW_TOKENS tokenizer password_encryption passwordMinLength topologyKey cache_key \
        checksum/secret external-secrets.io/owner bypass passive keyspace author public_key";
    for name in names.split(' ') {
        assert_eq!(shown(name, "value2"), "value2", "{name}");
    }
}

#[test]
fn a_value_that_is_plainly_no_credential_is_shown() {
    for value in [
        "true",
        "no",
        "",
        "30s",
        "$(DB_PASSWORD)",
        "${db.password}",
        "$TOKEN",
        "{{ .token }}",
        "/var/run/secrets/token",
    ] {
        assert_eq!(shown("token", value), value);
    }
    for value in ["$ecret1", "${PASSWORD:-hunter}", "/Xk2/9aB", "123"] {
        assert_eq!(shown("token", value), "(hidden)", "{value}");
    }
}

#[test]
fn an_ambiguous_name_hides_a_random_value() {
    assert_eq!(shown("MAILGUN_KEY", "key-3ax6xnjp29jd6fds4gc373sgvjxteol0"), "(hidden)");
    assert_eq!(
        shown("MAILGUN_KEY", "node-role.kubernetes.io/pool2"),
        "node-role.kubernetes.io/pool2"
    );
}

/// In each text, `«»` mark what must be hidden. All else must stay.
const TEXTS: &[&str] = &[
    "host: db\npassword: «hunter two»\nport: 5432\n",
    "host: db\r\npassword: \"«hun\\\"ter»\"\r\nport: 5432\r\n",
    "password: '«hun''ter»' # rotated\nport: 1",
    "db:\n  password: |\n    «hunter\n    hunter two»\n  port: 5432\n",
    "{{ if .x }}\n- password: >-\n    «hunter»\n  port: 5432\n",
    "password:\n  «hunter2»\nport: 1\n",
    "passwords:\n  alice: «hunter2»\napi_keys:\n- «hunter3»\n",
    "pin_password: «01234567»\nport: 1\n",
    "db: {password: «hunter», port: 5432}\n",
    "env:\n- name: DB_PASSWORD\n  value: «hunter»\n- name: MODE\n  value: fast\n{{ end }}",
    "kind: Secret\nmetadata: {name: db}\ndata:\n  url: «aHVudGVy»\n---\nkind: ConfigMap\ndata: {a: b}",
    r#"{"user":"app","password":"«hunter»","max_tokens":100}"#,
    r#"{"env":[{"value":"«hunter\u00262»","name":"API_TOKEN"}],"args":["--token","«hunter3»","-v"]}"#,
    r#"{"data":{"app.json":"{\"token\": \"«hunter»\", \"port\": 1}"}}"#,
    "[client]\nuser = app\npassword = «hunter two»\n\n[mysqld]\nport = 3306\n",
    "db.user=app\ndb.password=«hun;ter»\ndb.pool:5\nssl.key.password:«hunter»\n",
    "export API_TOKEN=«hunter» MODE=fast\n",
    "secret = \"\"\"«\nhunter\n»\"\"\"\n",
    "# password: «hunter»\n; old_password = «hunter»\n// the password was «hunter2» until May\n",
    "password: «hunter»\n  «two»\nport: 1\n",
    "password=«hun&ter=2\\\n  two»\nport=1\n",
    "proxy_set_header Authorization \"«Basic hunter»\";\nuser a insecure-password «hunter»\n",
    "token_bucket_rate: 100\neos_token: </s>\nrun: kubectl get secret db-1\n",
    "port 6379\nrequirepass «hunter»\nmasterauth \"«hunter two»\"\n",
    "<user>app</user><password>«hunter»</password><a token=\"«hunter»\" b=\"c\"/>",
    "<property name=\"db.password\" value=\"«hunter»\"/>",
    "define('DB_PASSWORD', '«hunter»'); 'secret' => '«hunter»',",
    "CREATE ROLE app LOGIN PASSWORD '«hunter»'; CREATE USER b IDENTIFIED BY '«hunter»';",
    "a\n-----BEGIN RSA PRIVATE KEY-----\n«hunter\nhunter»\n-----END RSA PRIVATE KEY-----\nb",
    "-----BEGIN PRIVATE KEY-----\n«hunter»",
    "postgres://app:«hunter»@db:5432/shop?sslmode=require",
    "redis://:«hun@t/er»@cache,redis://:«hunter»@cache2",
    "jdbc:mysql://db/shop?user=app&password=«hunter»&ssl=true",
    "https://«0123456789hunter0123»@sentry.example.com/4",
    "https://hooks.slack.com/«services/T0/B0/hunter»",
    "host=db password=«hunter» dbname=shop",
    "Server=db;Password=«hunter»;Database=shop",
    "app:«hunter»@tcp(db:3306)/shop",
    "jdbc:oracle:thin:app/«hunter»@db:1521:shop",
    "serve --password=«hunter» --token «hunter» -Dkeystore.password=«hunter» --port 80",
    "env PGPASSWORD=«hunter» psql --host db",
    "PGPASSWORD=$PASSWORD psql -h db\nTOKEN=$(cat /run/token)\nuse_token = off  # for now",
    "mysql -u root -p«hunter» shop && redis-cli -a «hunter» ping",
    "curl -u app:«hunter» -H 'X-Auth: Bearer «hunter2»' https://example.com",
    "curl -H \"Authorization: «Basic aHVudGVy»\" https://example.com",
    "clone with «ghp_hunter0123456789ABCDEFGHIJ» today",
    "«cGFzc3dvcmQ9aHVudGVyCg==»",
    "registry.example.com/vault-token:1.2@sha256:0123456789abcdef0123456789abcdef",
    "https://example.com:8443/users/@me mailto:ops@example.com git@example.com:org/repo.git",
    "arn:aws:secretsmanager:eu-west-1:1:secret:db",
    "bearer_token_file: /var/run/secrets/token\nauthorization:\n  type: Bearer\n",
    "password:\n  name: db\n  key: password\nsecret:\n  secretName: tls\n",
    "# Set the password in the Secret, and the token too.\npassword_encryption = scram-sha-256\n",
    "location / {\n  proxy_pass http://app:8080;\n}\nmkdir -p /data",
    "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n",
    "serve --token-file /etc/token --password-stdin --no-password db",
];

#[test]
fn a_text_loses_its_credentials_and_nothing_else() {
    let wrong = TEXTS.iter().filter_map(|marked| {
        let parts = marked.split(['«', '»']).enumerate();
        let expected: String = parts
            .map(|(at, part)| {
                if at % 2 == 0 {
                    part.to_owned()
                } else {
                    format!("(hidden){}", "\n".repeat(part.matches('\n').count()))
                }
            })
            .collect();
        let found = shown("file", &marked.replace(['«', '»'], ""));
        (found != expected).then(|| format!("{marked:?} gave {found:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_long_credential_is_hidden_to_its_end() {
    let long = "hunter2".repeat(1000);
    let text = format!("a --token {long} ?sig={long}&b=1 token={long} end");
    assert_eq!(shown("file", &text), "a --token (hidden) ?sig=(hidden)&b=1 token=(hidden) end");
}

#[test]
fn a_file_is_hidden_whole_if_its_credential_cannot_be_located() {
    assert_eq!(
        shown("file", r#"{"kind": "Secret", "stringData": {"url": "\u0068unter"}}"#),
        "(hidden)"
    );
}

#[test]
fn no_cut_or_mix_of_texts_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut piece = || {
        let text = TEXTS[random.usize(..TEXTS.len())];
        let start = text.floor_char_boundary(random.usize(..text.len()));
        &text[start..text.floor_char_boundary(random.usize(start..=text.len()))]
    };
    for _ in 0..3000 {
        let text = [piece(), piece(), "\npassword: hunter9\n"].concat();
        let mut value = json!(text);
        hide(&Path::default(), &mut value);
        assert!(is_hidden(&value), "{text:?}");
        hide_in_message(&text, &[&json!({"text": text})]);
    }
}

#[test]
fn a_changed_credential_is_reported_without_its_values() {
    let shapes: [fn(&str) -> Value; 10] = [
        |password| container(&format!("env: [{{name: DB_PASSWORD, value: {password}}}]")),
        |password| {
            container(&format!(
                "env: [{{name: TOKEN, value: {password}}}, {{name: TOKEN, value: x}}]"
            ))
        },
        |password| container(&format!("args: [--password, {password}, -v]")),
        |password| container(&format!("command: [mysql, -p{password}]")),
        |password| {
            container(&format!(
                "livenessProbe: {{httpGet: {{httpHeaders: [{{name: Authorization, value: {password}}}]}}}}"
            ))
        },
        |password| custom(&format!("manifest: {{kind: Secret, data: {{url: {password}}}}}")),
        |password| {
            custom(&format!("manifests: [{{kind: Secret, stringData: {{url: {password}}}}}]"))
        },
        |password| custom(&format!("users: [{{name: app, password: {{value: {password}}}}}]")),
        |password| custom(&format!("passwords: {{app: {password}}}")),
        |password| {
            object(
                "storage.k8s.io/v1",
                "StorageClass",
                &format!("parameters: {{adminPassword: {password}}}"),
            )
        },
    ];
    for shape in shapes {
        let (new, old) = (shape("hunter2"), shape("hunter1"));
        let mut bare = old.clone();
        bare.as_object_mut()
            .unwrap()
            .retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
        for (new, old) in [(&new, &old), (&new, &bare), (&bare, &old)] {
            let report = versions(new, old);
            let all = format!("{report} {report:?} {}", json!(report));
            assert!(!report.changes().is_empty() && !all.contains("hunter"), "{all}");
        }
        let asked = Comparer::new().show_credentials(true).compare_versions(&new, &old).unwrap();
        assert!(json!(asked).to_string().contains("hunter2"), "{asked}");
        assert!(owner().plan(&new, &old).unwrap().patch().to_string().contains("hunter2"));
    }
}

#[test]
fn an_argument_is_judged_by_its_own_list() {
    let new = container("args: [-v, --token, hunter2]");
    for old in [
        "args: [--token, hunter1]",
        "args: [--token, hunter2, -v]",
        "args: [a, b, c, --token, hunter1]",
    ] {
        let report = json!(versions(&new, &container(old))).to_string();
        assert!(report.contains("-v") && !report.contains("hunter"), "{report}");
    }
}

#[test]
fn what_refers_to_a_secret_is_shown() {
    let referring = pod(
        "automountServiceAccountToken: true, imagePullSecrets: [{name: registry}], \
        containers: [{name: app, env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]}], \
        volumes: [{name: a, secret: {secretName: tls, defaultMode: 256, items: [{key: tls.key, path: key}]}}, \
        {name: b, projected: {sources: [{serviceAccountToken: {path: token, audience: vault, expirationSeconds: 600}}]}}]",
    );
    let mut whole = referring.clone();
    hide(&Path::default(), &mut whole);
    assert_eq!(whole, referring);
    assert!(!is_hidden(&json!(versions(&referring, &pod("")))));
}

#[test]
fn a_text_marks_the_credentials_that_change() {
    let change = |new: &str, old: &str| {
        let report =
            versions(&settings(&format!("file: {new:?}")), &settings(&format!("file: {old:?}")));
        report.changes()[0].desired().unwrap().as_str().unwrap().to_owned()
    };
    let old = "port=1\npassword=a\ntoken=b";
    assert_eq!(
        change("port=2\npassword=a\ntoken=c", old),
        "port=2\npassword=(hidden)\ntoken=(hidden, changed)"
    );
    assert_eq!(
        change("port=2\npassword=b\ntoken=a", old),
        "port=2\npassword=(hidden, changed)\ntoken=(hidden, changed)"
    );
    assert_eq!(change("token=b\npassword=a", old), "token=(hidden)\npassword=(hidden)");
}

#[test]
fn a_secret_stays_hidden_on_request() {
    let secret = |value: &str| object("v1", "Secret", &format!("stringData: {{a: {value}}}"));
    let report =
        Comparer::new().show_credentials(true).compare_values(&secret("x"), &secret("y")).unwrap();
    assert_eq!(report.changes()[0].desired().unwrap(), "(hidden)");
}

#[test]
fn a_message_loses_the_credentials_of_its_objects() {
    let workload =
        container("env: [{name: TOKEN, value: hunter}, {name: URL, value: 'a://b:h<nter@c'}]");
    let secret = object("v1", "Secret", "stringData: {a: pin}");
    for (message, expected) in [
        (
            r#"Invalid value: core.EnvVar{Value:"hunter"}"#,
            r#"Invalid value: core.EnvVar{Value:"(hidden)"}"#,
        ),
        (
            r"weak: h\u003cnter, cGlu or pin; keeping it",
            "weak: (hidden), (hidden) or (hidden); keeping it",
        ),
        ("cannot reach postgres://x:other@db", "cannot reach postgres://x:(hidden)@db"),
        (
            r#"spec.password: Required value; secret "db" not found"#,
            r#"spec.password: Required value; secret "db" not found"#,
        ),
    ] {
        assert_eq!(hide_in_message(message, &[&workload, &secret]), expected);
    }
}
