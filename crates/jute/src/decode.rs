use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{DecodeError, Reader, Strings};

/// A value that can be read from jute bytes, and may borrow from them.
pub trait Decode<'a>: Sized {
    /// Reads one value and leaves `input` just after it.
    fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError>;
}

/// Decodes a value from the start of `input`.
///
/// Bytes after the value are ignored, which is how jute records gain fields.
#[inline]
pub fn from_slice<'a, T: Decode<'a>>(input: &'a [u8]) -> Result<T, DecodeError> {
    Reader::new(input).read()
}

/// Like [`from_slice`], but [`Bytes`] fields share `input` and copy nothing.
#[inline]
pub fn from_bytes<'a, T: Decode<'a>>(input: &'a Bytes) -> Result<T, DecodeError> {
    Reader::shared(input).read()
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl Decode<'_> for $ty {
            #[inline]
            fn decode(input: &mut Reader<'_>) -> Result<Self, DecodeError> {
                input.array().map(<$ty>::from_be_bytes)
            }
        }
    )*};
}
numbers!(i8, i32, i64, f32, f64);

impl Decode<'_> for bool {
    /// Any byte but zero is true, as in Java.
    #[inline]
    fn decode(input: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(input.read::<i8>()? != 0)
    }
}

/// The record with no fields.
impl Decode<'_> for () {
    fn decode(_: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(())
    }
}

/// Implements a length-prefixed type twice: as an `Option`, and bare, where null is an error.
macro_rules! prefixed {
    ([$($generics:tt)*] $ty:ty, |$input:ident, $len:ident| $body:expr) => {
        impl<'a, $($generics)*> Decode<'a> for Option<$ty> {
            #[inline]
            fn decode($input: &mut Reader<'a>) -> Result<Self, DecodeError> {
                let Some($len) = $input.length()? else { return Ok(None) };
                $body.map(Some)
            }
        }

        impl<'a, $($generics)*> Decode<'a> for $ty {
            #[inline]
            fn decode(input: &mut Reader<'a>) -> Result<Self, DecodeError> {
                input.read::<Option<Self>>()?.ok_or(DecodeError::UnexpectedNull)
            }
        }
    };
}
prefixed!([] &'a [u8], |input, len| input.take(len));
prefixed!([] Bytes, |input, len| input.take_shared(len));
prefixed!([] &'a str, |input, len| text(input, len));
prefixed!([] String, |input, len| java_text(input, len));
prefixed!([] Strings, |input, count| Strings::read(input, count));
prefixed!([T: Decode<'a>] Vec<T>, |input, count| items(input, count));
prefixed!([T: Decode<'a> + Clone] Cow<'_, [T]>, |input, count| items(input, count).map(Cow::Owned));
prefixed!([K: Decode<'a> + Ord, V: Decode<'a>] BTreeMap<K, V>, |input, count| entries(input, count));

#[inline]
fn text<'a>(input: &mut Reader<'a>, len: usize) -> Result<&'a str, DecodeError> {
    str::from_utf8(input.take(len)?).map_err(|_| DecodeError::InvalidUtf8)
}

/// Java's jute writes a character above U+FFFF as two surrogates of three bytes each, which is not UTF-8. No path
/// can have one, so only owned strings need this.
fn java_text(input: &mut Reader<'_>, len: usize) -> Result<String, DecodeError> {
    cesu8::from_cesu8(input.take(len)?).map(Cow::into_owned).map_err(|_| DecodeError::InvalidUtf8)
}

fn items<'a, T: Decode<'a>>(input: &mut Reader<'a>, count: usize) -> Result<Vec<T>, DecodeError> {
    // An item can be far larger in memory than on the wire: reserve no more than the input's size.
    let mut items = Vec::with_capacity(count.min(input.rest().len() / size_of::<T>().max(1)));
    for _ in 0..count {
        items.push(input.read()?);
    }
    Ok(items)
}

fn entries<'a, K: Decode<'a> + Ord, V: Decode<'a>>(
    input: &mut Reader<'a>,
    count: usize,
) -> Result<BTreeMap<K, V>, DecodeError> {
    (0..count).map(|_| Ok((input.read()?, input.read()?))).collect()
}
