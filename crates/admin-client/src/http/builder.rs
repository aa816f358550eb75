use std::{fmt, time::Duration};

use reqwest::{Url, redirect};

use super::{AdminClient, Auth};
#[cfg(feature = "tls")]
use crate::Tls;
use crate::{Command, DEFAULT_MAX_REPLY_SIZE, DEFAULT_TIMEOUT, Error, Result};

/// The settings of an [`AdminClient`].
#[derive(Clone)]
#[must_use]
pub struct AdminClientBuilder {
    url: String,
    auth: Option<Auth>,
    timeout: Duration,
    transfer_timeout: Duration,
    max_reply_size: usize,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
}

impl AdminClientBuilder {
    pub(super) fn new(url: &str) -> Self {
        Self {
            url: url.trim().to_owned(),
            auth: None,
            timeout: DEFAULT_TIMEOUT,
            transfer_timeout: Duration::from_secs(300),
            max_reply_size: DEFAULT_MAX_REPLY_SIZE,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// The credentials for commands that need them.
    pub fn auth(mut self, auth: Auth) -> Self {
        self.auth = Some(auth);
        self
    }

    /// How long a command may take in all. The default is [`DEFAULT_TIMEOUT`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a snapshot or a restore may go without progress. The default is five minutes, because the
    /// server is silent while it writes or loads the whole tree.
    pub fn transfer_timeout(mut self, timeout: Duration) -> Self {
        self.transfer_timeout = timeout;
        self
    }

    /// The largest reply to accept, in bytes. The default is [`DEFAULT_MAX_REPLY_SIZE`].
    pub fn max_reply_size(mut self, bytes: usize) -> Self {
        self.max_reply_size = bytes;
        self
    }

    /// The settings for HTTPS. Without them an `https` URL trusts the system's certificate authorities.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: impl Into<Tls>) -> Self {
        self.tls = Some(tls.into());
        self
    }

    /// Checks the settings. No connection is made yet.
    pub fn build(self) -> Result<AdminClient> {
        // An idle connection that a restarted server has dropped would fail the next call for no reason.
        let http = reqwest::Client::builder()
            .pool_max_idle_per_host(0)
            .redirect(redirect::Policy::none())
            .no_proxy()
            .user_agent(concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION")));
        let (url, http) = self.secure(http)?;
        Ok(AdminClient {
            http: http.build().map_err(|cause| Error::invalid(format!("cannot set up HTTP: {cause}")))?,
            url,
            auth: self.auth,
            timeout: self.timeout,
            transfer_timeout: self.transfer_timeout,
            max_reply_size: self.max_reply_size,
        })
    }

    #[cfg(feature = "tls")]
    fn secure(&self, http: reqwest::ClientBuilder) -> Result<(Url, reqwest::ClientBuilder)> {
        let url = command_root(&self.url, if self.tls.is_some() { "https" } else { "http" })?;
        let config = match (url.scheme(), &self.tls) {
            ("https", Some(tls)) => tls.0.client_config()?,
            ("https", None) => Tls::builder().build()?.0.client_config()?,
            // reqwest wants settings even where it will never start a handshake.
            (_, None) => return Ok((url, http.tls_backend_preconfigured(trusting_nobody()?))),
            (_, Some(_)) => {
                return Err(Error::invalid(format!("TLS settings were given, but {url} is not https")));
            }
        };
        Ok((url, http.tls_backend_preconfigured(std::sync::Arc::unwrap_or_clone(config))))
    }

    #[cfg(not(feature = "tls"))]
    fn secure(&self, http: reqwest::ClientBuilder) -> Result<(Url, reqwest::ClientBuilder)> {
        let url = command_root(&self.url, "http")?;
        if url.scheme() == "https" {
            return Err(Error::invalid("https needs the `tls` feature of znode-admin-client"));
        }
        Ok((url, http))
    }
}

#[cfg(feature = "tls")]
fn trusting_nobody() -> Result<crate::rustls::ClientConfig> {
    use crate::rustls::{ClientConfig, RootCertStore, crypto};
    let builder = ClientConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::invalid(format!("cannot set up TLS: {cause}")))?;
    Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

impl fmt::Debug for AdminClientBuilder {
    // The URL is not checked yet, and could hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AdminClientBuilder").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// The URL of the command list, with no final slash. Errors do not quote `text`, which could hold a password.
fn command_root(text: &str, default_scheme: &str) -> Result<Url> {
    let bad = |why: &dyn fmt::Display| Error::invalid(format!("cannot use the AdminServer URL: {why}"));
    let has_scheme = text.contains("://");
    let full = if has_scheme { text.to_owned() } else { format!("{default_scheme}://{text}") };
    let mut url = Url::parse(&full).map_err(|cause| bad(&cause))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(bad(&"it must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(bad(&"credentials go in the authorization header, not in the URL"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(bad(&"it cannot have a query or a fragment"));
    }
    let authority = text.split('/').next().unwrap_or_default();
    if !has_scheme && (authority.ends_with(']') || !authority.contains(':')) {
        url.set_port(Some(AdminClient::DEFAULT_PORT)).map_err(|()| bad(&"it has no host"))?;
    }
    let path = url.path().trim_end_matches('/').to_owned();
    // Asking such a URL for its list would run the command. A custom root may have a harmless one's name.
    if let Some((root, name)) = path.rsplit_once('/')
        && let Some(command) = Command::find(name)
        && (root == "/commands" || (command.changes_state && !command.needs_auth))
    {
        return Err(bad(&format_args!("leave the command {name} out of it")));
    }
    url.set_path(if path.is_empty() { "/commands" } else { &path });
    Ok(url)
}
