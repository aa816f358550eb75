//! The forms of older versions of zkCli.

mod aget;
mod ls2;
mod rmr;

use super::{Entry, entry};

pub(super) static COMMANDS: &[Entry] =
    &[entry::<ls2::Ls2>("ls2"), entry::<aget::Aget>("aget"), entry::<rmr::Rmr>("rmr")];
