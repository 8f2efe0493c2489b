//! Which servers are trusted, and the certificate that is shown to them.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

/// rustls' terse reasons for refusing a server's certificate, and what they mean.
const REFUSALS: &[(&str, &str)] = &[
    (
        "UnknownIssuer",
        "it is not signed by the kubeconfig's certificate-authority or, without one, by an authority that this machine trusts",
    ),
    (
        "BadSignature",
        "it is signed by another key than that of the certificate-authority; the cluster may have been created anew",
    ),
    (
        "CaUsedAsEndEntity",
        "it is an authority's certificate, and not the kubeconfig's certificate-authority",
    ),
    (
        "UnsupportedCertVersion",
        "it is of X.509 version 1, which cannot name a server; issue one with a subjectAltName",
    ),
    ("not valid for name", "correct the server's URL, or set tls-server-name in the kubeconfig"),
];

/// A client certificate and its key, in PEM.
#[derive(PartialEq)]
pub(super) struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

/// Reads a kubeconfig's `FIELD-data`, or else the file in `FIELD`.
pub(super) fn read_pem(
    field: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    let pem = match (data, file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.split_whitespace().collect::<String>())
            .map_err(|_| anyhow!("{field}-data is not base64")),
        (None, Some(file)) => fs::read(file).with_context(|| format!("{field}: {file}")),
        (None, None) => return Ok(None),
    };
    pem.map(Some)
}

/// The certificates of a bundle, in DER.
pub(super) fn authorities(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    Ok(certificates(pem)?.iter().map(|certificate| certificate.to_vec()).collect())
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if certificates.is_empty() {
        bail!("it holds no certificate in PEM");
    }
    Ok(certificates)
}

pub(super) fn settings(config: &Config, own: Option<&ClientCertificate>) -> Result<ClientConfig> {
    // Given the credentials, kube would run an exec plugin once more.
    let mut anonymous = config.clone();
    anonymous.auth_info = Default::default();
    let mut tls = anonymous.rustls_client_config().map_err(|error| anyhow!("{error}"))?;
    // In a pod, kube's verifier follows the authority's file as it is rotated.
    if let (Some(authorities), None, false) =
        (&config.root_cert, &config.root_cert_file, config.accept_invalid_certs)
    {
        let verifier = Verifier::new(authorities, &tls)?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(own) = own {
        let certified = certified_key(own, &tls).context("cannot use the client certificate")?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified));
    }
    Ok(tls)
}

/// It is for the server to judge a client certificate, so one that rustls cannot parse is sent
/// all the same. Older releases of openssl make them in X.509 version 1.
fn certified_key(own: &ClientCertificate, tls: &ClientConfig) -> Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(&own.key)
        .map_err(|_| anyhow!("its key is not an unencrypted private key in PEM"))?;
    let key = tls.crypto_provider().key_provider.load_private_key(key).map_err(|_| {
        anyhow!("its key is not RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519")
    })?;
    let certified = CertifiedKey::new(certificates(&own.chain)?, key);
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        bail!("the client key belongs to another certificate");
    }
    Ok(certified)
}

/// Adds the meaning to an error about the server's certificate.
pub(super) fn explained(error: String) -> String {
    match REFUSALS.iter().find(|(reason, _)| error.contains(reason)) {
        Some((_, meaning)) => format!("the server's certificate is refused: {meaning} ({error})"),
        None => error,
    }
}

/// Verifies as rustls does. Like Go, it also trusts a server whose certificate is, byte for byte,
/// one of the configured authorities, provided that its name and dates are right.
#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    authorities: Vec<Vec<u8>>,
}

impl Verifier {
    fn new(authorities: &[Vec<u8>], tls: &ClientConfig) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().map(|der| der.as_slice().into()));
        let provider = Arc::clone(tls.crypto_provider());
        let standard =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        Ok(Self { standard, authorities: authorities.to_vec() })
    }
}

/// Whether the only fault is the certificate's place in a chain. webpki checks the dates before
/// it looks for either of these.
fn is_about_the_chain(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let is_configured = self.authorities.iter().any(|der| **der == **certificate);
        match self.standard.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
        {
            Err(error) if is_configured && is_about_the_chain(&error) => {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
