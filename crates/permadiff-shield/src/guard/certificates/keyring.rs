//! The certificates that the replicas share, and their rotation.
//!
//! The API server trusts three at once: the last, the current and the next. So a certificate is
//! trusted a whole period before any replica serves it, and a whole period after.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::server::tls::{Certificate, Tls};

const VERSION: u64 = 1;
/// Trust ends when a certificate leaves the bundle. Expiry would only strand a guard that was off.
const VALIDITY: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Keyring {
    version: u64,
    hosts: Vec<String>,
    /// In seconds since 1970.
    rotated_at: u64,
    last: String,
    current: Certificate,
    next: Certificate,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl Keyring {
    /// `None` for a damaged keyring, which is best replaced. One of a later release is not.
    pub(super) fn parse(stored: &[u8]) -> Result<Option<Self>, Error> {
        match serde_json::from_slice(stored) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(Error::new(format!("its format, version {version}, is of a later permadiff")))
            }
            _ => Ok(serde_json::from_slice(stored).ok().filter(Self::is_usable)),
        }
    }

    /// The keyring that should be stored at `now`, which most often is the one that is.
    pub(super) fn renewed(
        stored: Option<Self>,
        hosts: &[String],
        period: Duration,
        now: SystemTime,
    ) -> Result<Self, Error> {
        let make = || Certificate::self_signed(hosts, now + VALIDITY);
        let rotated_at = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let age = |stored: &Self| Duration::from_secs(rotated_at.saturating_sub(stored.rotated_at));
        let (last, current) = match stored {
            Some(stored) if stored.hosts != hosts => (stored.current.chain, make()?),
            Some(stored) if age(&stored) < period.min(VALIDITY / 4) => return Ok(stored),
            Some(stored) => (stored.current.chain, stored.next),
            None => (String::new(), make()?),
        };
        Ok(Self {
            version: VERSION,
            hosts: hosts.to_vec(),
            rotated_at,
            last,
            current,
            next: make()?,
        })
    }

    pub(super) fn current(&self) -> &Certificate {
        &self.current
    }

    pub(super) fn ca_bundle(&self) -> String {
        [&*self.last, &self.current.chain, &self.next.chain].concat()
    }

    fn is_usable(&self) -> bool {
        Tls::new(&self.current).and(Tls::new(&self.next)).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(100);

    fn renewed(stored: Option<&Keyring>, host: &str, seconds: u64) -> Keyring {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds);
        Keyring::renewed(stored.cloned(), &[host.to_owned()], PERIOD, now).unwrap()
    }

    #[test]
    fn a_certificate_is_trusted_a_period_before_and_after_it_is_served() {
        let first = renewed(None, "guard", 0);
        assert!(renewed(Some(&first), "guard", 99) == first);
        let second = renewed(Some(&first), "guard", 100);
        assert!(second.current != first.current);
        assert!(first.ca_bundle().contains(&second.current.chain));
        assert!(second.ca_bundle().contains(&first.current.chain));
        assert!(!renewed(Some(&second), "guard", 200).ca_bundle().contains(&first.current.chain));
    }

    #[test]
    fn a_new_host_gets_new_certificates_at_once() {
        let first = renewed(None, "guard", 0);
        assert!(!first.ca_bundle().contains(&renewed(Some(&first), "moved", 1).current.chain));
    }

    #[test]
    fn a_damaged_keyring_is_replaced_but_a_later_one_is_left() {
        let mut keyring = renewed(None, "guard", 0);
        let parse = |keyring: &Keyring| Keyring::parse(&serde_json::to_vec(keyring).unwrap());
        assert!(parse(&keyring).unwrap().as_ref() == Some(&keyring));
        keyring.current.key.clone_from(&keyring.next.key);
        assert!(parse(&keyring).unwrap().is_none());
        assert!(Keyring::parse(b"{\"vers").unwrap().is_none());
        assert!(Keyring::parse(br#"{"version": 2}"#).is_err());
    }
}
