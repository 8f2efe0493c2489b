//! Runs the proxy beside an operator that brings its own token.

use std::fs;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use permadiff_shield::Proxy;

use super::pod::{ACCOUNT, REAL_ACCOUNT};
use crate::serve;

/// The certificate is kept in `tls_dir`, because the operator goes on trusting it when the proxy
/// alone is restarted.
pub async fn serve(
    mut proxy: Proxy,
    address: SocketAddr,
    tls_dir: &Path,
    account_dir: Option<&Path>,
) -> Result<ExitCode> {
    let [chain, key] = ["tls.crt", "tls.key"].map(|name| tls_dir.join(name));
    let read = |file: &Path| fs::read_to_string(file).with_context(|| file.display().to_string());
    let is_new = !chain.exists();
    if !is_new {
        proxy = proxy.certificate(read(&chain)?, read(&key)?);
    }
    let proxy = proxy.listen(address).await?;
    if is_new {
        replace(&key, proxy.key(), Readers::Owner)?;
        replace(&chain, proxy.certificate(), Readers::All)?;
    }
    if let Some(folder) = account_dir {
        fill_account(folder, proxy.certificate())?;
    }
    proxy.serve(serve::interruption()).await;
    Ok(ExitCode::SUCCESS)
}

/// The token and the namespace are links into a volume that only the operator mounts, so the
/// kubelet's renewals reach it, and the proxy cannot read the token.
fn fill_account(folder: &Path, certificate: &str) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    for name in ["token", "namespace"] {
        let link = folder.join(name);
        if !link.is_symlink() {
            symlink(&Path::new(REAL_ACCOUNT).join(name), &link)
                .with_context(|| link.display().to_string())?;
        }
    }
    // Operators also use the cluster's CA to verify other servers. Outside a pod there is none.
    let cluster_ca = fs::read_to_string(Path::new(ACCOUNT).join("ca.crt")).unwrap_or_default();
    replace(&folder.join("ca.crt"), &format!("{certificate}{cluster_ca}"), Readers::All)
}

/// `certificate` is the last file that the sidecar writes.
pub fn probe(address: SocketAddr, certificate: &Path) -> Result<ExitCode> {
    fs::metadata(certificate).with_context(|| certificate.display().to_string())?;
    TcpStream::connect(address).with_context(|| format!("cannot reach the proxy at {address}"))?;
    Ok(ExitCode::SUCCESS)
}

enum Readers {
    Owner = 0o600,
    All = 0o644,
}

/// No reader ever sees half of the file.
fn replace(file: &Path, text: &str, readers: Readers) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = file.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(text.as_bytes())?;
        #[cfg(unix)]
        new.as_file()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(readers as u32))?;
        new.persist(file)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn symlink(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
