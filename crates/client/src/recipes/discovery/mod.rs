//! Service discovery, in the layout and JSON of Curator's `ServiceDiscovery`.

mod service;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::service::{Service, Strategy};
use super::support::{child_path, children};
use super::{Cache, Codec, Contender, Json, Registration, RegistrationOptions};
use crate::{Acl, Client, Error, ErrorKind, Host, Result, path};

/// How long an [`Instance`] stays registered.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ServiceType {
    /// It goes with its session.
    #[default]
    Dynamic,
    /// It goes with its session, and its node's name is made unique.
    DynamicSequential,
    /// It outlives a crash. Curator's REST server removes it when it gets old.
    Static,
    /// It outlives a crash.
    Permanent,
}

/// One instance of a service.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Instance {
    /// The service.
    pub name: String,
    /// What tells it from the service's other instances.
    pub id: String,
    /// Its host.
    pub address: Option<String>,
    /// Its plain port.
    pub port: Option<i32>,
    /// Its TLS port.
    pub ssl_port: Option<i32>,
    /// Anything else. Java can read null, a string, or an object whose `@class` names its payload type.
    #[serde(default)]
    pub payload: Value,
    /// When it was made, in milliseconds since the Unix epoch.
    #[serde(default, rename = "registrationTimeUTC")]
    pub registration_time: i64,
    /// How long it stays.
    #[serde(default)]
    pub service_type: ServiceType,
    /// Curator's template for its URI, or null.
    #[serde(default)]
    pub uri_spec: Value,
    /// Whether it takes requests. Only `false` is written, as old Java readers refuse the key.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub enabled: bool,
}

fn yes() -> bool {
    true
}

impl Instance {
    /// An enabled, dynamic instance with a random id.
    pub fn new(service: impl Into<String>, address: impl Into<String>, port: u16) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Instance {
            name: service.into(),
            id: uuid::Uuid::new_v4().to_string(),
            address: Some(address.into()),
            port: Some(port.into()),
            ssl_port: None,
            payload: Value::Null,
            registration_time: now.as_millis() as i64,
            service_type: ServiceType::Dynamic,
            uri_spec: Value::Null,
            enabled: true,
        }
    }

    /// Its address and plain port, if it has both and the port is valid. The result prints as
    /// `host:port`, with an IPv6 address in brackets.
    pub fn endpoint(&self) -> Option<Host> {
        self.endpoint_at(self.port?)
    }

    /// The same as [`endpoint`](Self::endpoint), with its TLS port.
    pub fn ssl_endpoint(&self) -> Option<Host> {
        self.endpoint_at(self.ssl_port?)
    }

    fn endpoint_at(&self, port: i32) -> Option<Host> {
        let address = self.address.as_deref()?;
        let bare = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        Some(Host::new(bare.unwrap_or(address), port.try_into().ok()?))
    }
}

#[derive(Clone)]
struct Form(Arc<dyn Codec<Instance>>);

impl Form {
    fn encode(&self, instance: &Instance) -> Result<Vec<u8>> {
        self.0.encode(instance).map_err(|why| Error::new(ErrorKind::InvalidArgument, why))
    }

    /// One broken node must not hide a service's other instances.
    fn decode(&self, node: &str, data: &[u8]) -> Option<Instance> {
        let skip =
            |error: &_| tracing::warn!(%error, path = node, "skipping a node that is no service instance");
        self.0.decode(data).inspect_err(skip).ok()
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Form").finish_non_exhaustive()
    }
}

/// A registry of services and their instances. It is Curator's `ServiceDiscovery`.
///
/// A node that holds no instance is left out, with a warning in the log. Registrations and watched
/// services outlast an expiry only if the client [renews](crate::Builder::renew_session) its sessions.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// use znode_client::recipes::{Discovery, Instance};
///
/// let discovery = Discovery::new(&client, "/services");
/// let _registered = discovery.register(Instance::new("search", "10.0.0.1", 9000)).await?;
/// let search = discovery.watch("search").await?;
/// println!("{:?}", search.pick()?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Discovery {
    client: Client,
    path: String,
    options: RegistrationOptions,
    form: Form,
}

impl Discovery {
    /// The registry at `path`, which is made when it is needed.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        Discovery {
            client: client.clone(),
            path: path.into(),
            options: RegistrationOptions::new(),
            form: Form(Arc::new(Json)),
        }
    }

    /// Sets the ACL of the nodes that it makes.
    #[must_use]
    pub fn with_acl(self, acl: impl Into<Arc<[Acl]>>) -> Self {
        Discovery { options: self.options.acl(acl), ..self }
    }

    /// Sets how instances are stored, in place of Curator's JSON.
    #[must_use]
    pub fn with_codec(self, codec: impl Codec<Instance>) -> Self {
        Discovery { form: Form(Arc::new(codec)), ..self }
    }

    /// Registers an instance, and keeps it so as a [`Registration`] does.
    pub async fn register(&self, instance: Instance) -> Result<RegisteredInstance> {
        let node = child_path(&child_path(&self.path, &instance.name)?, &instance.id)?;
        let options = match instance.service_type {
            ServiceType::Dynamic => self.options.clone(),
            ServiceType::DynamicSequential => self.options.clone().sequential(),
            ServiceType::Static | ServiceType::Permanent => self.options.clone().persistent(),
        };
        let registration =
            Registration::with_options(&self.client, node, self.form.encode(&instance)?, &options);
        registration.registered().await?;
        Ok(RegisteredInstance { instance, registration, form: self.form.clone() })
    }

    /// The names of the services, sorted. One may have no instances.
    pub async fn services(&self) -> Result<Vec<String>> {
        self.names(&self.path).await
    }

    /// Reads a service's instances, enabled or not.
    pub async fn instances(&self, service: &str) -> Result<Vec<Instance>> {
        let parent = child_path(&self.path, service)?;
        let paths = self.names(&parent).await?.iter().map(|name| path::join(&parent, name)).collect();
        let nodes = Contender::read_all(&self.client, paths).await?;
        Ok(nodes.iter().filter_map(|node| self.form.decode(&node.path, &node.data)).collect())
    }

    /// Starts following a service, and waits until its instances are known.
    pub async fn watch(&self, service: &str) -> Result<Service> {
        let cache = Cache::children_of(&self.client, child_path(&self.path, service)?);
        cache.ready().await?;
        Ok(Service::new(cache, self.form.clone()))
    }

    async fn names(&self, parent: &str) -> Result<Vec<String>> {
        let mut names = children(&self.client, parent).await?;
        names.sort();
        Ok(names.to_vec())
    }
}

/// An instance that is kept registered until this is dropped.
#[derive(Debug)]
#[must_use = "dropping it removes the instance"]
pub struct RegisteredInstance {
    instance: Instance,
    registration: Registration,
    form: Form,
}

impl RegisteredInstance {
    /// The instance.
    pub fn instance(&self) -> &Instance {
        &self.instance
    }

    /// What keeps its node, and tells whether that is in place.
    pub fn registration(&self) -> &Registration {
        &self.registration
    }

    /// Changes the instance, all but its name, id and type, and waits until that is written. Dropping the
    /// future does not take the change back.
    pub async fn update(&mut self, change: impl FnOnce(&mut Instance)) -> Result<()> {
        let (old, mut new) = (&self.instance, self.instance.clone());
        change(&mut new);
        if (&new.name, &new.id, new.service_type) != (&old.name, &old.id, old.service_type) {
            let why = "an instance keeps its name, id and type: register a new one";
            return Err(Error::new(ErrorKind::InvalidArgument, why));
        }
        self.registration.want(self.form.encode(&new)?)?;
        self.instance = new;
        self.registration.registered().await.map(drop)
    }

    /// Removes the instance, and waits until it is gone.
    pub async fn close(self) -> Result<()> {
        self.registration.close().await
    }
}
