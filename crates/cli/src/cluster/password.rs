//! Where passwords come from. None comes from the command line, which other users can read.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use secrecy::SecretString;

use super::files::{fault, invalid, read_text};
use crate::error::Result;
use crate::ui::{Output, prompt};

pub(super) const PROFILE_HINT: &str = "give the profile a password-file or a password-env";

#[derive(Clone, Debug)]
pub(crate) enum Password {
    Known(SecretString),
    File(PathBuf),
    Variable(String),
}

impl Password {
    /// The variable `name`, if it is set.
    pub fn from_variable(name: &str) -> Option<Password> {
        std::env::var_os(name).filter(|value| !value.is_empty()).map(|_| Password::Variable(name.to_owned()))
    }

    /// Asks on the terminal for the password of `whose`. With no terminal, the error ends in `hint`.
    pub async fn ask(out: &Output, whose: &str, hint: &str) -> Result<Password> {
        if !io::stderr().is_terminal() {
            return Err(invalid(format_args!("No password for {whose}, and no terminal to ask on: {hint}")));
        }
        Ok(Password::Known(prompt::ask_password(out, format_args!("Password for {whose}: ")).await?.into()))
    }

    /// Reads a pipe, such as `<(pass show zk)`, which gives its text only once. A file stays a file.
    pub fn settle(self) -> Result<Password> {
        let value = self.read()?;
        Ok(if matches!(&self, Password::File(file) if file.is_file()) {
            self
        } else {
            Password::Known(value)
        })
    }

    pub fn read(&self) -> Result<SecretString> {
        match self {
            Password::Known(password) => Ok(password.clone()),
            Password::File(file) => Ok(only_line(&read_text(file)?).map_err(|why| fault(file, why))?.into()),
            Password::Variable(name) => match std::env::var(name) {
                Ok(value) if !value.is_empty() => Ok(value.into()),
                _ => Err(invalid(format_args!("The variable {name} holds no password"))),
            },
        }
    }
}

/// The password in a file's text. Spaces are part of it, and line ends are not.
pub(crate) fn only_line(text: &str) -> Result<&str, &'static str> {
    match text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']) {
        "" => Err("it holds no password"),
        line if line.contains(['\r', '\n', '\0']) => Err("expected one line, with the password alone"),
        line => Ok(line),
    }
}
