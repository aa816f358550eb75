//! PEM text, in memory or in a file that is read anew each time.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use rustls::pki_types::pem::{self, PemObject};
use secrecy::{ExposeSecret, SecretSlice};

use crate::{Error, Result};

/// Far above a system's whole bundle of authorities, and enough for a large revocation list.
const MAX_FILE: u64 = 64 << 20;

#[derive(Clone)]
pub(super) enum Pem {
    File(PathBuf),
    Text(SecretSlice<u8>),
}

impl Pem {
    pub fn text(text: &[u8]) -> Pem {
        Pem::Text(text.to_vec().into())
    }

    /// Every section of one kind, at least one. Errors call it `what`, and never quote the text.
    pub fn sections<T: PemObject>(&self, what: &str) -> Result<Vec<T>> {
        let (text, place) = match self {
            Pem::Text(text) => (text.clone(), "the PEM text".to_owned()),
            Pem::File(path) => {
                let (mut text, place) = (Vec::new(), path.display().to_string());
                let read = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut text));
                if read.map_err(|error| Error::new(format!("cannot read {place}: {error}")))? as u64
                    > MAX_FILE
                {
                    return Err(Error::new(format!("{place} is over {} MiB", MAX_FILE >> 20)));
                }
                (text.into(), place)
            }
        };
        let text = text.expose_secret();
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        // Text that was pasted from YAML is indented.
        let lines: Vec<&[u8]> = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect();
        let trimmed = SecretSlice::from(lines.join(&b'\n'));
        match T::pem_slice_iter(trimmed.expose_secret()).collect::<Result<Vec<T>, pem::Error>>() {
            Ok(sections) if !sections.is_empty() => Ok(sections),
            Err(_) if !lines.iter().any(|line| line.ends_with(b",ENCRYPTED")) => {
                Err(Error::new(format!("{place} has a PEM section that is damaged or cut short")))
            }
            _ => Err(Error::new(format!("{place} holds no {what} in PEM form"))),
        }
    }
}
