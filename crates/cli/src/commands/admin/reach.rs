//! The flags that say how to reach servers, and the one place where they become clients.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::try_join_all;
use secrecy::ExposeSecret;
use znode_admin_client::{
    Address, AdminClient, Auth, DEFAULT_MAX_REPLY_SIZE, Ensemble, Member, Tls, WordClient,
};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::prompt::{self, Echo};
use crate::security::Cluster;

const PASSWORD_VARIABLE: &str = "ZK_ADMIN_PASSWORD";

// What both routes take.
#[derive(clap::Args)]
pub(super) struct Transport {
    /// How long to wait for an answer [default: that of --connect-timeout]
    #[arg(long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Trust the certificate authorities in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Present the client certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The certificate's key, if it is in another file
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

// The flag of the commands that print a server's whole reply.
#[derive(clap::Args)]
pub(super) struct ReplyLimit {
    /// The largest reply to accept
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MAX_REPLY_SIZE)]
    pub max_reply: usize,
}

impl Transport {
    fn timeout(&self, ctx: &Context) -> Duration {
        Duration::from_millis(self.timeout.unwrap_or(ctx.launch.connect_timeout).into())
    }

    fn has_certificates(&self) -> bool {
        self.ca.is_some() || self.cert.is_some()
    }

    /// The certificates of these flags, else those that the launch flags or the profile give `cluster`.
    async fn tls(&self, ctx: &Context, cluster: &Cluster) -> Result<Tls> {
        if !self.has_certificates()
            && let Some(tls) = cluster.tls(&ctx.out).await?
        {
            return Ok(tls.clone().into());
        }
        let read = |file: &Path| std::fs::read(file).map_err(|error| Error::io(file.display(), error));
        let mut tls = Tls::builder();
        if let Some(ca) = &self.ca {
            tls = tls.ca_pem(&read(ca)?).map_err(|error| Error::from(error).context(ca.display()))?;
        }
        if let Some(cert) = &self.cert {
            let key = self.key.as_ref().unwrap_or(cert);
            tls = tls.identity_pem(&read(cert)?, &read(key)?)?;
        }
        Ok(tls.build()?)
    }

    /// A client of the AdminServer at `url`, which certificates make one of HTTPS.
    pub async fn admin(&self, ctx: &Context, url: &str) -> Result<znode_admin_client::AdminClientBuilder> {
        let admin = AdminClient::builder(url).timeout(self.timeout(ctx));
        let cluster = ctx.launch.security.at_admin(url);
        Ok(if self.has_certificates() || is_https(url) {
            admin.tls(self.tls(ctx, cluster).await?)
        } else {
            admin
        })
    }

    /// A client of the words at `address`, over TLS if `secure`, if there are certificates, or if sessions use it.
    pub async fn words(&self, ctx: &Context, address: Address, secure: bool) -> Result<WordClient> {
        let words = WordClient::new(address).timeout(self.timeout(ctx));
        let cluster = ctx.launch.security.at(&ctx.address()?);
        let secure = secure || self.has_certificates() || cluster.uses_tls();
        Ok(if secure { words.tls(self.tls(ctx, cluster).await?) } else { words })
    }
}

// The flags of the commands that ask every member.
#[derive(clap::Args)]
pub(super) struct Members {
    /// The AdminServer, for what the four-letter words do not give: once for each server in their order, or
    /// once for all, which puts in each member's host [default: port 8080 of each host]
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
    /// Use only the four-letter words
    #[arg(long, conflicts_with = "urls")]
    no_admin: bool,
    /// Ask only the servers that are listed, and not the others that their configuration names
    #[arg(long)]
    no_discover: bool,
    /// Speak TLS on the client ports. Without it, certificates are only for the AdminServer
    #[arg(long)]
    secure: bool,
    #[command(flatten)]
    transport: Transport,
}

impl Members {
    pub async fn ensemble(&self, ctx: &Context) -> Result<Ensemble> {
        let (servers, cluster) = (servers(ctx)?, ctx.launch.security.at(&ctx.address()?));
        let given =
            if self.urls.is_empty() && !self.no_admin { profile_urls(ctx)? } else { self.urls.clone() };
        let urls = match given.len() {
            0 if self.no_admin => Vec::new(),
            0 => vec![default_url(&servers)],
            count if count == 1 || count == servers.len() => given.clone(),
            count => {
                let servers = servers.len();
                return Err(Error::usage(format_args!(
                    "{count} URLs for {servers} servers: give one, or one each"
                )));
            }
        };
        let admins = try_join_all(urls.iter().map(|url| self.admin(ctx, url))).await?;
        let one_each = given.len() == servers.len();
        let members = servers.into_iter().map(Member::new).enumerate();
        let members =
            members.map(|(n, member)| if one_each { member.admin(admins[n].clone()) } else { member });
        let mut ensemble =
            Ensemble::new(members)?.timeout(self.transport.timeout(ctx)).discover(!self.no_discover);
        if let Some(admin) = admins.first() {
            ensemble = ensemble.admin_like(admin.clone());
        }
        let secure = self.secure || cluster.uses_tls();
        Ok(if secure { ensemble.tls(self.transport.tls(ctx, cluster).await?) } else { ensemble })
    }

    /// Certificates for secure client ports say nothing about the AdminServer: its URL has to.
    async fn admin(&self, ctx: &Context, url: &str) -> Result<AdminClient> {
        let is_plain = self.secure && !is_https(url);
        let admin = match is_plain {
            true => AdminClient::builder(url).timeout(self.transport.timeout(ctx)),
            false => self.transport.admin(ctx, url).await?,
        };
        Ok(admin.build()?)
    }
}

/// The servers in use, in their order. There is at least one.
pub(super) fn servers(ctx: &Context) -> Result<Vec<Address>> {
    Ok(Address::list(&ctx.address()?.to_string())?)
}

/// The profile's AdminServers: none, or one for each of the servers in use.
pub(super) fn profile_urls(ctx: &Context) -> Result<Vec<String>> {
    let address = ctx.address()?;
    Ok(ctx.launch.security.at(&address).admin_urls(&address))
}

fn is_https(url: &str) -> bool {
    url.trim().to_lowercase().starts_with("https://")
}

/// Who the launch flags or the profile say we are, if `url` belongs to their cluster.
pub(super) async fn own_auth(ctx: &Context, url: &str) -> Result<Option<Auth>> {
    let cluster = ctx.launch.security.at_admin(url);
    Ok(match cluster.digest(&ctx.out).await? {
        Some(_) if cluster.uses_tls() && !is_https(url) => {
            return Err(Error::usage(
                "Sessions use TLS, but this AdminServer would get the password in plain text. Use an https URL, \
                 or pass --auth.",
            ));
        }
        Some((user, password)) => Some(Auth::digest(user, password.expose_secret())?),
        None => (cluster.has_certificate() && is_https(url)).then(Auth::x509),
    })
}

/// Port 8080 of the first server.
pub(super) fn default_url(servers: &[Address]) -> String {
    format!("{}:{}", servers[0].url_host(), AdminClient::DEFAULT_PORT)
}

/// The credentials that the value of `--auth` names. Errors do not quote it.
pub(super) async fn auth(ctx: &Context, value: &str) -> Result<Auth> {
    let (scheme, rest) = value.split_once(':').unwrap_or((value, ""));
    Ok(match (scheme.trim().to_lowercase().as_str(), rest.split_once(':')) {
        ("ip", _) if rest.is_empty() => Auth::ip(),
        ("x509", _) if rest.is_empty() => Auth::x509(),
        ("header", _) if !rest.is_empty() => Auth::header(rest)?,
        ("digest", Some((user, password))) => Auth::digest(user, password)?,
        ("digest", None) if !rest.is_empty() => Auth::digest(rest, &password(ctx, rest).await?)?,
        _ => {
            return Err(Error::usage(
                "--auth takes digest:USER, digest:USER:PASSWORD, ip, x509 or header:VALUE",
            ));
        }
    })
}

async fn password(ctx: &Context, user: &str) -> Result<String> {
    match std::env::var(PASSWORD_VARIABLE) {
        // A password here cannot hold white space, so none that is around it can be meant.
        Ok(password) => Ok(password.trim().to_owned()),
        Err(_) if prompt::can_ask() => {
            prompt::ask(&ctx.out, format_args!("Password of {user}: "), Echo::Off).await
        }
        Err(_) => Err(Error::usage(format_args!(
            "There is no terminal to ask for a password: set {PASSWORD_VARIABLE}"
        ))),
    }
}

/// The first word that can hold a password: a value of `--auth`, or a URL with one.
pub(super) fn secret_from(args: &[String]) -> Option<usize> {
    let is_secret = |word: &str| {
        let word = word.to_lowercase();
        word.contains('@')
            || word.contains("header:")
            || word.split_once("digest:").is_some_and(|(_, id)| id.contains(':'))
    };
    let follows_auth = |n: usize| n > 0 && args[n - 1] == "--auth" || args[n].starts_with("--auth=");
    let is_known = |word: &str| ["ip", "x509"].contains(&word) || word.starts_with("digest:");
    (0..args.len()).find(|&n| {
        is_secret(&args[n]) || (follows_auth(n) && !is_known(args[n].trim_start_matches("--auth=")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_url_is_on_the_first_host() {
        for (servers, url) in
            [("a:2181,b/app", "http://a:8080/commands"), ("[::1]:7", "http://[::1]:8080/commands")]
        {
            assert_eq!(AdminClient::new(&default_url(&Address::list(servers).unwrap())).unwrap().url(), url);
        }
    }

    #[test]
    fn only_passwords_count_as_secret() {
        for (line, from) in [
            ("snap --auth digest:root:pw --file f", Some(2)),
            ("--auth=header:Bearer_x ruok", Some(0)),
            ("--auth root:pw snap", Some(1)),
            ("ruok --url http://root:pw@zk1", Some(2)),
            ("snap --auth digest:root --url zk1:8080", None),
            ("snap --auth=ip", None),
        ] {
            assert_eq!(secret_from(&crate::line::split(line).unwrap()), from, "{line}");
        }
    }
}
