//! What the name of a field, variable, flag or setting says about its value.

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Meaning {
    Other,
    /// Like `CACHE_KEY` and `STRIPE_KEY`, which only their values tell apart.
    Ambiguous,
    Credential,
}

/// A word that ends in one of these names a credential, as `PGPASSWORD` does.
const ENDINGS: &str = "password passwords passwd passphrase passcode secret token credential \
    credentials creds apikey apikeys accesskey secretkey privatekey accountkey authorization \
    requirepass masterauth storepass keypass bindpw rootpw pgpass netrc userlist dockerconfigjson";

/// These name a credential only as the last word.
const ABBREVIATIONS: &str = "pass pwd pw psk";

const AMBIGUOUS: &str = "key keys secrets tokens auth salt cookie sig signature";

/// A key or tokens of these kinds are credentials.
const KINDS_OF_KEY: &str = "access account admin aes api app application auth bearer cipher client \
    cookie crypto encrypt encryption fernet gossip hmac jwt licence license master private secret \
    session shared signing unseal";

/// After the word for a credential, these make the name one of something else: `passwordFile`.
const ABOUT_A_CREDENTIAL: &str = "account address age algorithm annotation annotations arn \
    attempts audience audiences authentication backend bucket budget bytes cache checksum class \
    command complexity count create days dir directory duration enable enabled encoder encoding \
    encryption endpoint engine env expiration expire expires expiry field file filename files \
    format from generator group header helper host hours id image interval introspection issuer \
    items kind label labels length lifespan lifetime limit location manager max method methods min \
    minutes mode mount name names namespace optional param path paths period policy port prefix \
    project provider py rate ref reference refs regex region required reset review rotation scheme \
    scope scopes seconds selector sh size source sql stdin store strategy suffix threshold time \
    timeout ttl type uri url usage user username validity version volume window";

/// Anywhere before the word for a credential, these do the same: `existingSecret`, `--no-password`.
const NOT_THE_CREDENTIAL: &str = "ask automount checksum existing no skip use";

/// A "secret" of these kinds is the name of a Secret.
const KINDS_OF_SECRET: &str =
    "ca cert certificate credential credentials env password pull ssl tls";

/// nginx's directives, whose values are addresses.
const UPSTREAMS: &str = "proxy_pass fastcgi_pass grpc_pass uwsgi_pass scgi_pass memcached_pass";

pub(super) fn meaning(name: &str) -> Meaning {
    if !has_stem(name) || is_among(name, UPSTREAMS) || name.starts_with("checksum/") {
        return Meaning::Other;
    }
    // The prefix of an annotation names a project, such as external-secrets.io.
    let words = words(name.rsplit('/').next().unwrap_or(name));
    let meaning_at = |at: usize| {
        let (before, word, after) = (&words[..at], words[at].as_str(), &words[at + 1..]);
        let follows = |kinds| before.last().is_some_and(|previous| is_among(previous, kinds));
        if has_any(before, NOT_THE_CREDENTIAL) || has_any(after, ABOUT_A_CREDENTIAL) {
            // Vault's AppRole logs in with a `secret_id`.
            return if word == "secret" && after == ["id"] {
                Meaning::Ambiguous
            } else {
                Meaning::Other
            };
        }
        let is_credential = match word {
            "secret" => !follows(KINDS_OF_SECRET),
            "token" => !has_any(before, "max min num per bos eos pad stop"),
            "key" | "keys" | "tokens" => follows(KINDS_OF_KEY) && !has_any(before, "password"),
            _ if is_among(word, ABBREVIATIONS) => after.is_empty(),
            _ => ENDINGS.split(' ').any(|ending| word.ends_with(ending)),
        };
        // `passwordKey` and `passwordSecret` say where in which Secret the password is.
        let is_reference = word.starts_with("pass") && has_any(after, "key secret");
        match is_credential && !is_reference {
            true => Meaning::Credential,
            false if after.is_empty() && is_among(word, AMBIGUOUS) => Meaning::Ambiguous,
            false => Meaning::Other,
        }
    };
    (0..words.len()).map(meaning_at).max().unwrap_or(Meaning::Other)
}

/// Whether a field of this name, inside one that is named for a credential, only describes it.
pub(super) fn describes(name: &str) -> bool {
    let words = words(name);
    has_any(&words, ABOUT_A_CREDENTIAL) || has_any(&words, "existing key secret")
}

pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

/// A quick test that most names fail. Each word that names a credential has one of these parts.
fn has_stem(name: &str) -> bool {
    let mut last = [0; 3];
    name.bytes().any(|byte| {
        last = [last[1], last[2], byte.to_ascii_lowercase()];
        matches!(
            &last,
            [_, b'p', b'w']
                | b"pas"
                | b"psk"
                | b"ecr"
                | b"tok"
                | b"key"
                | b"red"
                | b"uth"
                | b"sal"
                | b"oki"
                | b"sig"
                | b"trc"
                | b"rli"
                | b"gjs"
        )
    })
}

/// The words of a name in camelCase, snake_case or the like, in lower case and without digits.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    for letter in name.chars() {
        let continues = previous.is_ascii_uppercase()
            || (previous.is_ascii_lowercase() && letter.is_ascii_lowercase());
        match words.last_mut() {
            _ if !letter.is_ascii_alphabetic() => {}
            Some(word) if continues => word.push(letter.to_ascii_lowercase()),
            _ => words.push(letter.to_ascii_lowercase().into()),
        }
        previous = letter;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_passes_every_word_that_names_a_credential() {
        for word in [ENDINGS, ABBREVIATIONS, AMBIGUOUS].iter().flat_map(|list| list.split(' ')) {
            assert!(has_stem(word), "{word}");
        }
    }
}
