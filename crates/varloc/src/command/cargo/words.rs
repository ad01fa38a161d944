//! cargo's command line.

use std::ffi::{OsStr, OsString};

use crate::command::backend::end_of_options;

/// cargo's arguments.
#[derive(Clone)]
pub struct Words(Vec<OsString>);

impl Words {
    pub fn new(words: Vec<OsString>) -> Self {
        Self(words)
    }

    pub fn as_slice(&self) -> &[OsString] {
        &self.0
    }

    /// The word with which rustup is told a toolchain, such as `+nightly`.
    pub fn toolchain(&self) -> Option<&OsStr> {
        self.0.first().map(OsString::as_os_str).filter(|it| it.as_encoded_bytes().starts_with(b"+"))
    }

    /// The value of each `NAME VALUE` and `NAME=VALUE` among the options.
    pub fn values(&self, name: &str) -> Vec<OsString> {
        self.clone().take_values(name)
    }

    /// As [`Words::values`], and removes those options.
    pub fn take_values(&mut self, name: &str) -> Vec<OsString> {
        let words = &mut self.0;
        let mut values = Vec::new();
        let mut index = 0;
        while index < end_of_options(words) {
            let joined =
                words[index].to_str().and_then(|it| it.strip_prefix(name)?.strip_prefix('='));
            if let Some(value) = joined {
                values.push(value.into());
                words.remove(index);
            } else if words[index] == name && index + 1 < words.len() {
                values.extend(words.drain(index..index + 2).skip(1));
            } else {
                index += 1;
            }
        }
        values
    }
}
