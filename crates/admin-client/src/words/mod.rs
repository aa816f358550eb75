//! The four-letter words, which a server answers on its client port.
//!
//! They work on every version and with the AdminServer off, but by default a server from 3.5 allows only
//! `srvr`: the rest must be in its `4lw.commands.whitelist`.

mod commands;
pub mod parse;

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

#[cfg(feature = "tls")]
use crate::Tls;
use crate::{Address, DEFAULT_MAX_REPLY_SIZE, DEFAULT_TIMEOUT, Error, ErrorKind, Result, error::within};

/// Every four-letter word of ZooKeeper 3.4 to 3.9. Each is also an alias or a name in
/// [`Command`](crate::Command).
pub const WORDS: &[&str] = &[
    "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst", "srvr",
    "stat", "stmk", "wchc", "wchp", "wchs",
];

/// A client of one server's four-letter words. Each call opens its own connection.
///
/// ```no_run
/// # async fn example() -> znode_admin_client::Result<()> {
/// let server = znode_admin_client::WordClient::new("zk1:2181".parse()?);
/// let stats = server.srvr().await?;
/// println!("{} at {}", stats.counters.role, stats.counters.last_processed_zxid);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct WordClient {
    address: Address,
    timeout: Duration,
    max_reply_size: usize,
    #[cfg(feature = "tls")]
    tls: Option<Tls>,
}

impl WordClient {
    /// A client of the plain client port at `address`.
    pub fn new(address: Address) -> Self {
        Self {
            address,
            timeout: DEFAULT_TIMEOUT,
            max_reply_size: DEFAULT_MAX_REPLY_SIZE,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// How long a word may take in all. The default is [`DEFAULT_TIMEOUT`].
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The largest reply to accept, in bytes. The default is [`DEFAULT_MAX_REPLY_SIZE`].
    pub fn max_reply_size(mut self, bytes: usize) -> Self {
        self.max_reply_size = bytes;
        self
    }

    /// Speaks TLS, for a secure client port.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: impl Into<Tls>) -> Self {
        self.tls = Some(tls.into());
        self
    }

    /// The server's address.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Sends any word of four lower-case letters, and returns the reply's text.
    ///
    /// The sentences with which a server refuses a word become errors. `stmk` takes an argument: use
    /// [`stmk`](Self::stmk).
    pub async fn call(&self, word: &str) -> Result<String> {
        if word.len() != 4 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Err(Error::invalid(format!("{word:?} is not a word of four lower-case letters")));
        }
        if word == "stmk" {
            return Err(Error::invalid("stmk needs a trace mask"));
        }
        Ok(self.exchange(word, &[], |text| Ok(text.to_owned())).await?.0)
    }

    /// Sends a word and its argument, and returns the parsed reply and the socket that gave it.
    pub(crate) async fn exchange<T>(
        &self,
        word: &str,
        argument: &[u8],
        parser: fn(&str) -> Result<T>,
    ) -> Result<(T, SocketAddr)> {
        let exchange = within(self.timeout, async {
            let cannot_connect = |cause| Error::network(ErrorKind::Connect, "cannot connect", &cause);
            let socket = TcpStream::connect((self.address.host(), self.address.port())).await;
            let socket = socket.map_err(cannot_connect)?;
            let peer = socket.peer_addr().map_err(cannot_connect)?;
            let reply = self.converse(socket, &[word.as_bytes(), argument].concat()).await?;
            let text = String::from_utf8_lossy(&reply);
            if text.is_empty() && word != "hash" {
                return Err(silence(word));
            }
            parse::refusal(&text)?;
            Ok((parser(&text)?, peer))
        });
        exchange.await.map_err(|error| self.about(word, error))
    }

    fn about(&self, word: &str, error: Error) -> Error {
        error.with_request(format_args!("{word} on {}", self.address))
    }

    async fn converse(&self, socket: TcpStream, request: &[u8]) -> Result<Vec<u8>> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let stream = tls.0.clone().connect(self.address.host(), socket).await;
            let stream = stream.map_err(|cause| Error::new(ErrorKind::Tls, cause.to_string()))?;
            return self.send_and_read(stream, request).await;
        }
        self.send_and_read(socket, request).await
    }

    /// The sending half stays open: a server that sees it closed can drop the rest of a long reply.
    async fn send_and_read(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        request: &[u8],
    ) -> Result<Vec<u8>> {
        let mut reply = Vec::new();
        let outcome = async {
            stream.write_all(request).await?;
            stream.flush().await?;
            stream.take((self.max_reply_size as u64).saturating_add(1)).read_to_end(&mut reply).await
        };
        match outcome.await {
            _ if reply.len() > self.max_reply_size => Err(Error::too_large(self.max_reply_size)),
            Ok(_) => Ok(reply),
            Err(cause) if reply.is_empty() => Err(hang_up(&cause)),
            Err(cause) => Err(Error::network(ErrorKind::Interrupted, "the reply was cut short", &cause)),
        }
    }
}

const HANG_UP: &str = "the server hung up without answering; is this its client port, does it want TLS or a \
                       client certificate, or is it at its limit of connections?";

fn hang_up(cause: &io::Error) -> Error {
    Error::network(ErrorKind::WrongPort, &format!("{HANG_UP} The cause"), cause)
}

/// A server hangs up on a word that it does not know, just as on plain text at a secure port.
fn silence(word: &str) -> Error {
    match word {
        "dirs" => Error::new(ErrorKind::UnknownCommand, "the server hung up, as one before 3.5 does on dirs"),
        _ if WORDS.contains(&word) => Error::new(ErrorKind::WrongPort, HANG_UP),
        _ => Error::new(
            ErrorKind::UnknownCommand,
            "the server hung up, as it does on a word that it does not know",
        ),
    }
}
