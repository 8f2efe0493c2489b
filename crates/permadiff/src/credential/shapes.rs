//! Credentials that are known by their own shape: private keys, URLs, and services' tokens.

use super::name::is_among;
use super::place::is_plainly_no_credential;
use super::spans::Span;

pub(super) const SHORTEST_TOKEN: usize = 20;

/// How tokens, JWTs and password hashes begin. The last two are gzip and zip in base64, in which
/// some tools keep their copy of the last applied object.
const TOKEN_PREFIXES: &str = "ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- glrt- glsa_ xoxb- xoxp- \
    xapp- AKIA ASIA AIza sk_live_ sk_test_ rk_live_ sk- hvs. SG. dckr_pat_ AGE-SECRET-KEY- eyJ \
    $2a$ $2b$ $2y$ $6$ $apr1$ $argon2 SCRAM-SHA-256$ H4sI UEsDB";

/// Whoever knows the rest of such a URL can post to it.
const WEBHOOKS: &str = "hooks.slack.com/ discord.com/api/webhooks/ discordapp.com/api/webhooks/ \
    webhook.office.com/ api.telegram.org/bot";

/// Programs that take a password with a short flag, which means something else to others.
const SHORT_FLAGS: &[(&str, &str)] = &[
    (
        "-p",
        "mysql mysqladmin mysqldump mariadb mariadb-admin mariadb-dump mongo mongosh sshpass login",
    ),
    ("-a", "redis-cli valkey-cli"),
    ("-u", "curl"),
    ("--user", "curl etcdctl"),
];
/// How many words before such a flag the program may stand.
const MOST_ARGUMENTS: usize = 16;

pub(super) fn find(text: &str) -> Vec<Span> {
    let mut parts: Vec<&str> = Vec::new();
    if text.contains("-----") {
        parts.extend(private_keys(text));
    }
    // A password in a URL may have any other character.
    let urls = text.split(|c: char| c.is_whitespace() || c == '"');
    parts.extend(urls.filter(|word| word.contains(['@', '/'])).flat_map(url_passwords));
    let words = text.split(|c: char| c.is_whitespace() || "\"'`".contains(c));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    for (index, word) in words.iter().enumerate() {
        parts.extend(password_after_short_flag(word, words[..index].iter().rev().copied()));
        parts.extend((index > 0 && is_bearer_token(words[index - 1], word)).then_some(word));
        parts.extend(tokens(word));
    }
    parts.retain(|part| !is_plainly_no_credential(part));
    parts.into_iter().map(|part| span_of(part, text)).collect()
}

/// Where a slice of `text` lies in it.
pub(super) fn span_of(part: &str, text: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Whether the text is one word with a long run of letters and digits, or a UUID.
pub(super) fn looks_random(text: &str) -> bool {
    let is_mixed = |run: &str| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
        run.len() >= 16 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
    };
    let is_uuid = || text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    !text.contains(char::is_whitespace)
        && (text.split(['-', '_', '.', ':']).any(is_mixed) || is_uuid())
}

/// The password in an argument such as mysql's `-pPASSWORD`. `earlier` goes back from `word`.
pub(super) fn password_after_short_flag<'w>(
    word: &'w str,
    earlier: impl Iterator<Item = &'w str> + Clone,
) -> Option<&'w str> {
    let previous = earlier.clone().next()?;
    SHORT_FLAGS.iter().find_map(|(flag, programs)| {
        let password = match word.strip_prefix(flag) {
            Some(attached) => attached,
            None if previous == *flag && !word.starts_with('-') => word,
            None => return None,
        };
        let is_program = |word: &str| is_among(word.rsplit('/').next().unwrap_or(word), programs);
        let password =
            if programs.contains("curl") { password.split_once(':')?.1 } else { password };
        (!password.is_empty() && earlier.clone().take(MOST_ARGUMENTS).any(is_program))
            .then_some(password)
    })
}

fn is_bearer_token(previous: &str, word: &str) -> bool {
    let is_plain_word =
        word.trim_end_matches(['.', ',']).bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    previous.ends_with("Bearer") && !is_plain_word
}

/// The bodies of PEM blocks with private keys. One that is cut off runs to the end of the text.
fn private_keys(text: &str) -> impl Iterator<Item = &str> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        let body = rest.split("-----END ").next()?;
        (label.contains("PRIVATE KEY") || label.contains("Static key")).then(|| body.trim())
    })
}

fn url_passwords(word: &str) -> impl Iterator<Item = &str> {
    let hosts = WEBHOOKS.split_ascii_whitespace().filter(|host| word.contains(host));
    let webhook = hosts.filter_map(|host| Some(word.split_once(host)?.1));
    let mut parts = word.split("://");
    let without_scheme = parts.next().and_then(dsn_password);
    parts.filter_map(url_password).chain(without_scheme).chain(webhook)
}

/// `url` lacks its scheme. People leave `/` and `@` unescaped in passwords, so the last `@` ends one.
fn url_password(url: &str) -> Option<&str> {
    let (login, _) = url.rsplit_once('@')?;
    let Some((user, password)) = login.split_once(':') else {
        // Git hosts and Sentry take a token in place of the user.
        return (!login.contains('/') && looks_random(login)).then_some(login);
    };
    let is_port = password
        .split_once(['/', '?', ',', '<', '\''])
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    let is_digest = url[login.len()..].starts_with("@sha256:");
    (!user.contains(['/', '?', '[']) && !is_port && !is_digest).then_some(password)
}

/// Go's `user:password@tcp(host)/db`, `user:password@host:5432`, and Oracle's `user/password@host`.
fn dsn_password(word: &str) -> Option<&str> {
    let (login, address) = word.rsplit_once('@')?;
    if let Some((_, login)) = login.split_once("jdbc:oracle:") {
        return Some(login.split_once('/')?.1);
    }
    let is_address = address.contains(['(', ':', '/'])
        && !address.starts_with("sha256:")
        && !address.starts_with("sha512:");
    Some(login.split_once(':')?.1).filter(|_| is_address)
}

fn tokens(word: &str) -> impl Iterator<Item = &str> {
    let is_token = |part: &&str| {
        part.len() >= SHORTEST_TOKEN
            && TOKEN_PREFIXES.split_ascii_whitespace().any(|prefix| part.starts_with(prefix))
            && (part.contains(|c: char| c.is_ascii_uppercase()) || looks_random(part))
            // Any JSON in base64 begins as a JWT does.
            && (!part.starts_with("eyJ") || part.contains('.'))
    };
    word.split(['=', ':', ',', ';', '@', '&', '(', ')', '[', ']', '{', '}', '<', '>', '\\'])
        .filter(is_token)
}
