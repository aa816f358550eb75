use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};

/// A node's data. It dereferences to bytes.
///
/// ZooKeeper keeps null apart from empty: zkCli's `create /a` stores null. Null dereferences to no
/// bytes, and [`is_null`](Self::is_null) tells the two apart. Written back, it stays null.
///
/// Data from a read shares the buffer that the reply arrived in, of 64 KiB or the reply's size. To keep
/// a few small values out of many for long, [`compact`](Self::compact) them.
#[derive(Clone, Default, Eq, Hash)]
pub struct Data(Option<Bytes>);

impl Data {
    /// No data at all, as opposed to empty data.
    pub const NULL: Data = Data(None);

    /// Copies anything that can be written to a node.
    pub fn copy_of(data: impl ToData) -> Self {
        Data(data.to_data().map(Bytes::copy_from_slice))
    }

    /// Whether the data is null.
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    /// The bytes, with no copy; null gives none.
    pub fn into_bytes(self) -> Bytes {
        self.0.unwrap_or_default()
    }

    /// The data as text.
    pub fn to_str(&self) -> Result<&str, std::str::Utf8Error> {
        str::from_utf8(self)
    }

    /// A copy that holds on to no more memory than its own length.
    #[must_use]
    pub fn compact(&self) -> Self {
        Self::copy_of(self)
    }
}

impl Deref for Data {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl AsRef<[u8]> for Data {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Option<Bytes>> for Data {
    #[inline]
    fn from(bytes: Option<Bytes>) -> Self {
        Data(bytes)
    }
}

impl From<Bytes> for Data {
    fn from(bytes: Bytes) -> Self {
        Data(Some(bytes))
    }
}

impl From<Vec<u8>> for Data {
    fn from(bytes: Vec<u8>) -> Self {
        Data(Some(bytes.into()))
    }
}

impl From<String> for Data {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&str> for Data {
    fn from(text: &str) -> Self {
        Data::copy_of(text)
    }
}

/// Null equals only null.
impl<T: ToData + ?Sized> PartialEq<T> for Data {
    fn eq(&self, other: &T) -> bool {
        self.to_data() == other.to_data()
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(bytes) => bytes.fmt(f),
            None => f.write_str("null"),
        }
    }
}

/// What can be written to a node: bytes, text, [`Data`], or an `Option` of them, with `None` for null.
pub trait ToData {
    /// The bytes to store, or `None` for null.
    fn to_data(&self) -> Option<&[u8]>;
}

macro_rules! bytes_like {
    ($($ty:ty),*) => {$(
        impl ToData for $ty {
            fn to_data(&self) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        }
    )*};
}
bytes_like!([u8], Vec<u8>, Bytes, BytesMut, Box<[u8]>, Cow<'_, [u8]>, str, String);

impl ToData for Cow<'_, str> {
    fn to_data(&self) -> Option<&[u8]> {
        Some(self.as_bytes())
    }
}

macro_rules! pointer_like {
    ($($ty:ty),*) => {$(
        impl<T: ToData + ?Sized> ToData for $ty {
            fn to_data(&self) -> Option<&[u8]> {
                (**self).to_data()
            }
        }
    )*};
}
pointer_like!(&T, Arc<T>, Rc<T>);

impl ToData for Box<str> {
    fn to_data(&self) -> Option<&[u8]> {
        Some(self.as_bytes())
    }
}

impl<const N: usize> ToData for [u8; N] {
    fn to_data(&self) -> Option<&[u8]> {
        Some(self)
    }
}

impl ToData for Data {
    fn to_data(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }
}

impl<T: ToData> ToData for Option<T> {
    fn to_data(&self) -> Option<&[u8]> {
        self.as_ref()?.to_data()
    }
}
