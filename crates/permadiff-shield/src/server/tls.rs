//! Certificates, and a TLS configuration that can change while it serves.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::error::{Context, Error};

/// A new certificate is valid from this long ago, for clients whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A certificate chain and its private key, in PEM.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Certificate {
    pub chain: String,
    pub key: String,
}

impl Certificate {
    /// A certificate for these host names and addresses. Clients take `chain` as their CA.
    /// It can sign no other, so trusting it risks nothing else.
    pub(crate) fn self_signed(hosts: &[String], expiry: SystemTime) -> Result<Self, Error> {
        let make = || {
            let mut params = CertificateParams::new(hosts)?;
            params.distinguished_name.push(DnType::CommonName, "permadiff");
            params.not_before = (SystemTime::now() - CLOCK_SKEW).into();
            params.not_after = expiry.into();
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let key = KeyPair::generate()?;
            let chain = params.self_signed(&key)?.pem();
            Ok::<_, rcgen::Error>(Self { chain, key: key.serialize_pem() })
        };
        make().context(format!("cannot make a certificate for {}", hosts.join(", ")))
    }

    fn server_config(&self) -> Result<Arc<ServerConfig>, Error> {
        // The parser's own message may quote a line of the key.
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes())
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| Error::new("found no certificate in PEM form"))?;
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|_| Error::new("found no private key in PEM form"))?;
        ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map(Arc::new)
            .context("the certificate and the key cannot be used together")
    }
}

/// The certificate that a listener presents. Clones share it.
#[derive(Clone)]
pub(crate) struct Tls(watch::Sender<Arc<ServerConfig>>);

impl Tls {
    pub(crate) fn new(certificate: &Certificate) -> Result<Self, Error> {
        Ok(Self(watch::Sender::new(certificate.server_config()?)))
    }

    /// Open connections keep the old certificate, and so do new ones if this fails.
    pub(crate) fn replace(&self, certificate: &Certificate) -> Result<(), Error> {
        self.0.send_replace(certificate.server_config()?);
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.borrow().clone().into()
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum ciphers, but it is what our client uses")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
