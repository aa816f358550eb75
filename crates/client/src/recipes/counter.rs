use std::sync::Arc;

use super::support::none_if;
use super::update::{Updater, Version};
use crate::{Acl, Client, Data, Error, ErrorKind, Result};

/// How a [`Counter`] is stored.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum CounterFormat {
    /// 8 bytes, big-endian, as in Curator's `DistributedAtomicLong`.
    #[default]
    Long,
    /// 4 bytes, big-endian, as in Curator's `SharedCount` and `DistributedAtomicInteger`.
    Int,
    /// Decimal text, as in kazoo's `Counter`.
    Decimal,
}

/// A number that many parties change. A missing or empty node is 0.
///
/// A change is applied [exactly once](super::parts::multi_once), or the error's [outcome](Error::outcome) says that
/// nobody can tell.
///
/// ```
/// # async fn demo(client: znode_client::Client) -> znode_client::Result<()> {
/// let id = znode_client::recipes::Counter::new(&client, "/ids/orders").add(1).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Counter {
    node: Updater,
    /// `None` if the user has not said.
    format: Option<CounterFormat>,
}

impl Counter {
    /// The counter at `path`, which is made by its first change.
    pub fn new(client: &Client, path: impl Into<String>) -> Self {
        Counter { node: Updater::new(client, path.into()), format: None }
    }

    /// Sets how it is stored. Data that does not fit the format is an error, and is never overwritten.
    ///
    /// Without this call it is `Long`, but 8 bytes that read as a number in text are an error too, as they may be
    /// kazoo's. No value between -2^56 and 2^56 does.
    #[must_use]
    pub fn with_format(self, format: CounterFormat) -> Self {
        Counter { format: Some(format), ..self }
    }

    /// Sets the ACL of its node, which also protects [the parents](Client::ensure_parents) that it makes.
    #[must_use]
    pub fn with_acl(self, acl: impl Into<Arc<[Acl]>>) -> Self {
        Counter { node: Updater { create: self.node.create.acl(acl), ..self.node }, ..self }
    }

    /// The value.
    pub async fn get(&self) -> Result<i64> {
        let read = none_if(ErrorKind::NoNode, self.node.client.get(&self.node.path).await)?;
        self.decode(read.as_ref().map(|(data, _)| data))
    }

    /// Adds `delta`, and returns the new value. A sum that does not fit the format is an error.
    pub async fn add(&self, delta: i64) -> Result<i64> {
        let old = self.change(|old| old.checked_add(delta).map(Some).ok_or_else(|| self.overflow())).await?;
        Ok(old + delta)
    }

    /// Sets the value, and returns the one before.
    pub async fn set(&self, value: i64) -> Result<i64> {
        self.change(|_| Ok(Some(value))).await
    }

    /// Sets the value if it is `expected`, and returns whether it was.
    pub async fn compare_and_set(&self, expected: i64, value: i64) -> Result<bool> {
        Ok(self.change(|old| Ok((old == expected).then_some(value))).await? == expected)
    }

    /// Returns the value before the change.
    async fn change(&self, change: impl Fn(i64) -> Result<Option<i64>>) -> Result<i64> {
        let mut old = 0;
        self.node
            .run(|found: Option<&Version>| {
                old = self.decode(found.map(|(data, _)| data))?;
                change(old)?.map(|new| self.encode(new).map(Data::from)).transpose()
            })
            .await?;
        Ok(old)
    }

    fn decode(&self, data: Option<&Data>) -> Result<i64> {
        let Some(data) = data.filter(|data| !data.is_empty()) else { return Ok(0) };
        if self.is_ambiguous(data) {
            let why = "it holds a number as text, as kazoo's counter does: say which `CounterFormat` it has";
            return Err(Error::new(ErrorKind::InvalidData, why).with_path(&self.node.path));
        }
        let (value, wanted) = match self.format.unwrap_or_default() {
            CounterFormat::Long => (data[..].try_into().ok().map(i64::from_be_bytes), "a number of 8 bytes"),
            CounterFormat::Int => (
                data[..].try_into().ok().map(|bytes| i32::from_be_bytes(bytes).into()),
                "a number of 4 bytes",
            ),
            CounterFormat::Decimal => {
                (data.to_str().ok().and_then(|text| text.trim().parse().ok()), "a whole number in decimal")
            }
        };
        value.ok_or_else(|| {
            let why = format!("its {} bytes are not {wanted}", data.len());
            Error::new(ErrorKind::InvalidData, why).with_path(&self.node.path)
        })
    }

    fn encode(&self, value: i64) -> Result<Vec<u8>> {
        Ok(match self.format.unwrap_or_default() {
            CounterFormat::Long if self.is_ambiguous(&value.to_be_bytes()) => {
                let why = "the value would read as text: say which `CounterFormat` the counter has";
                return Err(Error::new(ErrorKind::InvalidArgument, why).with_path(&self.node.path));
            }
            CounterFormat::Long => value.to_be_bytes().into(),
            CounterFormat::Int => i32::try_from(value).map_err(|_| self.overflow())?.to_be_bytes().into(),
            CounterFormat::Decimal => value.to_string().into(),
        })
    }

    fn is_ambiguous(&self, data: &[u8]) -> bool {
        self.format.is_none() && str::from_utf8(data).is_ok_and(|text| text.trim().parse::<f64>().is_ok())
    }

    fn overflow(&self) -> Error {
        Error::new(ErrorKind::InvalidArgument, "the value does not fit the counter")
            .with_path(&self.node.path)
    }
}
