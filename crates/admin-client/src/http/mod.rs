//! The AdminServer, over HTTP.

mod auth;
mod builder;
mod commands;
mod raw;
mod snapshot;

use std::time::Duration;

use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Response, Url, header};

pub use self::{auth::Auth, builder::AdminClientBuilder, raw::RawReply};
use crate::{Address, Command, Error, ErrorKind, Result, error::within};

/// A client of one server's AdminServer (ZooKeeper 3.5 and later). Cheap to clone.
///
/// Each call opens its own connection, straight to the server: redirects are not followed, proxy variables
/// in the environment are ignored, and nothing is retried.
///
/// ```no_run
/// # async fn example() -> znode_admin_client::Result<()> {
/// let admin = znode_admin_client::AdminClient::new("http://zk1:8080")?;
/// for connection in admin.connections().await?.iter() {
///     println!("{} sent {} packets", connection.remote_socket_address, connection.packets_received);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct AdminClient {
    http: reqwest::Client,
    url: Url,
    auth: Option<Auth>,
    timeout: Duration,
    transfer_timeout: Duration,
    max_reply_size: usize,
}

impl AdminClient {
    /// The port on which an AdminServer listens unless configured otherwise.
    pub const DEFAULT_PORT: u16 = 8080;

    /// A client with default settings. See [`builder`](Self::builder) for the forms of `url`.
    pub fn new(url: &str) -> Result<Self> {
        Self::builder(url).build()
    }

    /// Starts a client with settings of your own.
    ///
    /// | `url` | Commands are under |
    /// |---|---|
    /// | `zk1` | `http://zk1:8080/commands`, or `https` if TLS settings are given |
    /// | `zk1:9090` | `http://zk1:9090/commands`, likewise |
    /// | `https://zk1` | `https://zk1:443/commands` |
    /// | `http://zk1:8080/ops` | that path, for a server with `admin.commandURL=/ops` |
    pub fn builder(url: &str) -> AdminClientBuilder {
        AdminClientBuilder::new(url)
    }

    /// The URL under which the commands are.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Runs any command with a GET. The name may hold letters, digits, `_`, `-` and `.`.
    ///
    /// ```no_run
    /// # async fn example(admin: znode_admin_client::AdminClient) -> znode_admin_client::Result<()> {
    /// let reply = admin.call("stmk", &[("traceMask", "306")]).await?;
    /// assert_eq!(reply.fields()["tracemask"], 306);
    /// # Ok(()) }
    /// ```
    pub async fn call(&self, name: &str, parameters: &[(&str, &str)]) -> Result<RawReply> {
        self.exchange(name, self.request(Method::GET, name, parameters)?).await
    }

    /// Runs any command with a POST of a JSON body.
    pub async fn post(&self, name: &str, body: &serde_json::Value) -> Result<RawReply> {
        let request = self.request(Method::POST, name, &[])?.header(header::CONTENT_TYPE, "application/json");
        self.exchange(name, request.body(body.to_string())).await
    }

    /// The primary names of the commands that this server offers.
    pub async fn commands(&self) -> Result<Vec<String>> {
        let list = within(self.timeout, async {
            let response = send(self.authorize(self.http.get(self.url.clone()), false)?).await?;
            raw::command_list(response.status(), &self.read_body(response).await?)
        });
        list.await.map_err(|error| error.with_request(&self.url))
    }

    /// The same client, aimed at another host.
    pub(crate) fn on_host_of(&self, address: &Address) -> Option<Self> {
        let mut other = self.clone();
        other.url.set_host(Some(&address.url_host())).ok()?;
        Some(other)
    }

    pub(crate) fn without_auth(self) -> Self {
        Self { auth: None, ..self }
    }

    fn request(&self, method: Method, name: &str, parameters: &[(&str, &str)]) -> Result<RequestBuilder> {
        // Escaping would not do: the server decodes and normalises the path before it looks for the name.
        if !is_plain_name(name) {
            let rule = "use letters, digits, '_', '-' and '.'";
            return Err(Error::invalid(format!("{name:?} is not a command name: {rule}")));
        }
        let mut url = self.command_url(name);
        if !parameters.is_empty() {
            url.query_pairs_mut().extend_pairs(parameters);
        }
        let needs_auth = Command::find(name).is_none_or(|command| command.needs_auth);
        self.authorize(self.http.request(method, url), needs_auth)
    }

    fn command_url(&self, name: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{name}", self.url.path()));
        url
    }

    fn authorize(&self, request: RequestBuilder, needs_auth: bool) -> Result<RequestBuilder> {
        Ok(match &self.auth {
            Some(auth) if needs_auth || auth.always => request.header(header::AUTHORIZATION, auth.value()?),
            _ => request,
        })
    }

    async fn exchange(&self, name: &str, request: RequestBuilder) -> Result<RawReply> {
        let reply = within(self.timeout, async { self.read_reply(name, send(request).await?).await });
        reply.await.map_err(|error| error.with_request(self.command_url(name)))
    }

    async fn read_reply(&self, name: &str, response: Response) -> Result<RawReply> {
        RawReply::parse(name, response.status().as_u16(), &self.read_body(response).await?)
    }

    async fn read_body(&self, mut response: Response) -> Result<Vec<u8>> {
        let limit = self.max_reply_size;
        if response.content_length().is_some_and(|length| length > limit as u64) {
            return Err(Error::too_large(limit));
        }
        let mut body = Vec::new();
        while let Some(chunk) = next_chunk(&mut response).await? {
            if chunk.len() > limit - body.len() {
                return Err(Error::too_large(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(|cause| {
        if cause.is_connect() {
            return Error::network(ErrorKind::Connect, "cannot connect", &cause);
        }
        let what = "no HTTP reply; is this the AdminServer's port, and is http or https right for it?";
        Error::network(ErrorKind::WrongPort, &format!("{what} The cause"), &cause)
    })?;
    let status = response.status();
    if status.is_redirection() {
        let target = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let message = format!("HTTP {status} to {}; redirects are not followed", target.unwrap_or("nowhere"));
        return Err(Error::new(ErrorKind::Redirect, message).with_status(status.as_u16()));
    }
    Ok(response)
}

async fn next_chunk(response: &mut Response) -> Result<Option<Bytes>> {
    let chunk = response.chunk().await;
    chunk.map_err(|cause| Error::network(ErrorKind::Interrupted, "the reply was cut short", &cause))
}

/// Whether the text can stand in a URL, as a path segment, and mean only itself.
fn is_plain_name(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
