//! Tells the same image behind a mirror or a digest from another image.

struct Reference<'a> {
    host: Option<&'a str>,
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, digest) = text.split_once('@').map_or((text, None), |(n, d)| (n, Some(d)));
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (host, repository) = match name.split_once('/') {
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => {
                (Some(host), rest)
            }
            _ => (None, name),
        };
        Self {
            host,
            repository: repository.strip_prefix("library/").unwrap_or(repository),
            tag,
            digest,
        }
    }

    fn registry(&self) -> &str {
        self.host.filter(|host| *host != "index.docker.io").unwrap_or("docker.io")
    }
}

/// Whether `live` is `desired`, perhaps from another registry, under a prefix or with a digest.
pub(super) fn serves(live: &str, desired: &str) -> bool {
    let (live, desired) = (Reference::parse(live), Reference::parse(desired));
    // Within one registry a prefix makes another image: `bitnami/redis` is not `redis`.
    let mirrored = live.registry() != desired.registry()
        && live.repository.strip_suffix(desired.repository).is_some_and(|rest| rest.ends_with('/'));
    let same_version = match (desired.digest, live.tag) {
        (Some(_), _) => live.digest == desired.digest,
        // A digest alone cannot show which tag it came from, so it would hide every upgrade.
        (None, None) if live.digest.is_some() => desired.tag.is_none(),
        (None, tag) => tag.unwrap_or("latest") == desired.tag.unwrap_or("latest"),
    };
    (live.repository == desired.repository || mirrored) && same_version
}

#[cfg(test)]
mod tests {
    use super::serves;

    #[test]
    fn mirrors_and_digests_are_the_same_image_but_upgrades_are_not() {
        for (desired, live, expected) in [
            ("nginx:1.27", "mirror.example/library/nginx:1.27", true),
            ("nginx:1.27", "mirror.example:5000/hub/library/nginx:1.27", true),
            ("quay.io/a/b:1", "mirror.example/quay.io/a/b:1", true),
            ("quay.io/a/b:1", "mirror.example/a/b:1", true),
            ("nginx", "docker.io/library/nginx:latest", true),
            ("nginx:1.27", "nginx:1.27@sha256:aa", true),
            ("nginx@sha256:aa", "mirror.example/nginx:1@sha256:aa", true),
            ("nginx:1.28", "mirror.example/nginx:1.27", false),
            ("nginx:1.28", "nginx:1.27@sha256:aa", false),
            ("nginx:1.28", "nginx@sha256:aa", false),
            ("nginx:1@sha256:bb", "nginx:1@sha256:aa", false),
            ("nginx:1", "mirror.example/my-nginx:1", false),
            ("redis:7", "bitnami/redis:7", false),
            ("a/b:1", "mirror.example/b:1", false),
        ] {
            assert_eq!(serves(live, desired), expected, "{desired} as {live}");
        }
    }
}
