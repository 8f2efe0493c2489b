//! What proves to the server who the user is, chosen from the kubeconfig as client-go does.

use std::fs;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::Config;
use kube::config::{AuthInfo, ExecConfig};
use secrecy::ExposeSecret;

use super::exec_plugin;
use super::tls::{self, ClientCertificate};

/// Token and certificate files are rotated in place, so they are read again this often.
const REREAD_AFTER: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub certificate: Option<ClientCertificate>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    pub(super) async fn obtain(config: &Config) -> Result<Self> {
        let user = &config.auth_info;
        let Some(exec) = plugin(user) else {
            return Ok(Self {
                authorization: authorization(user)?,
                certificate: certificate(user)?,
                expires: Some(Timestamp::now() + REREAD_AFTER),
            });
        };
        let status = exec_plugin::run(exec, config.read_timeout).await?;
        let pair = status.client_certificate_data.zip(status.client_key_data);
        Ok(Self {
            authorization: status.token.map(|token| header("Bearer", &token)).transpose()?,
            certificate: pair
                .map(|(chain, key)| ClientCertificate { chain: chain.into(), key: key.into() }),
            expires: status.expires,
        })
    }
}

pub(super) fn are_absent(config: &Config) -> bool {
    let user = &config.auth_info;
    !has_stored_credentials(user) && user.exec.is_none() && user.auth_provider.is_none()
}

/// The exec plugin, unless the kubeconfig holds credentials of its own, which come first.
pub(super) fn plugin(user: &AuthInfo) -> Option<&ExecConfig> {
    user.exec.as_ref().filter(|_| !has_stored_credentials(user))
}

fn has_stored_credentials(user: &AuthInfo) -> bool {
    let texts =
        [&user.token_file, &user.username, &user.client_certificate, &user.client_certificate_data];
    user.token.is_some() || texts.iter().any(|text| text.is_some())
}

/// A token file that can be read wins over the token beside it, because it is the newer one.
fn authorization(user: &AuthInfo) -> Result<Option<HeaderValue>> {
    let from_file = user.token_file.as_ref().map(|file| {
        let token = fs::read_to_string(file).with_context(|| format!("tokenFile: {file}"))?;
        Some(token)
            .filter(|token| !token.trim().is_empty())
            .context(format!("tokenFile: {file} is empty"))
    });
    let value = match (from_file, &user.token, &user.username) {
        (Some(Ok(token)), ..) => header("Bearer", &token),
        (_, Some(token), _) => header("Bearer", token.expose_secret()),
        (Some(Err(error)), ..) => Err(error),
        (.., Some(name)) => {
            let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
            header("Basic", &BASE64_STANDARD.encode(format!("{name}:{password}")))
        }
        _ => return Ok(None),
    };
    value.map(Some)
}

fn header(scheme: &str, token: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {}", token.trim()))
        .map_err(|_| anyhow!("the token holds a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

fn certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>> {
    let (data, file) = (&user.client_certificate_data, &user.client_certificate);
    let Some(chain) = tls::read_pem("client-certificate", data.as_deref(), file.as_deref())? else {
        return Ok(None);
    };
    let data = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
    let key = tls::read_pem("client-key", data, user.client_key.as_deref())?
        .context("the user has a client-certificate but no client-key")?;
    Ok(Some(ClientCertificate { chain, key }))
}
