//! A certificate that someone else renews, as cert-manager does.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, Error};
use crate::guard::complaint::Complaint;
use crate::server::tls::{Certificate, Tls};

/// The kubelet swaps a mounted Secret through a link, which file notifications tend to miss.
const CHECK_PERIOD: Duration = Duration::from_secs(2);

pub(in crate::guard) struct Files {
    chain: PathBuf,
    key: PathBuf,
    served: Option<Certificate>,
}

impl Files {
    pub(in crate::guard) fn load(chain: &Path, key: &Path, tls: &Tls) -> Result<Self, Error> {
        let mut files = Self { chain: chain.to_owned(), key: key.to_owned(), served: None };
        files.reload(tls)?;
        Ok(files)
    }

    /// While the files are half written or do not match, the last good pair is served.
    pub(in crate::guard) async fn follow(mut self, tls: Tls) {
        let mut complaint = Complaint::default();
        loop {
            tokio::time::sleep(CHECK_PERIOD).await;
            complaint.note(self.reload(&tls));
        }
    }

    fn reload(&mut self, tls: &Tls) -> Result<(), Error> {
        let read = |file: &Path| std::fs::read_to_string(file).context(file.display().to_string());
        let certificate = Certificate { chain: read(&self.chain)?, key: read(&self.key)? };
        if self.served.as_ref() == Some(&certificate) {
            return Ok(());
        }
        tls.replace(&certificate).context(format!(
            "{} and {}",
            self.chain.display(),
            self.key.display()
        ))?;
        if self.served.replace(certificate).is_some() {
            tracing::info!("serving the new certificate in {}", self.chain.display());
        }
        Ok(())
    }
}
