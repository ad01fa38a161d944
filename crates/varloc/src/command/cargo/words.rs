//! cargo's command line.

use std::ffi::{OsStr, OsString};

use crate::command::backend::end_of_options;

/// The options of cargo, and of its commands that build, whose value may be the next word.
#[rustfmt::skip]
const WITH_VALUES: &[&str] = &[
    "-C", "-F", "-Z", "-j", "-p", "--artifact-dir", "--bench", "--bin", "--color", "--config",
    "--example", "--exclude", "--explain", "--features", "--jobs", "--lockfile-path",
    "--manifest-path", "--message-format", "--package", "--profile", "--target", "--target-dir",
    "--test",
];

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

    /// The indexes of the words before `--` that belong to no option. The first is the subcommand's.
    fn operands(&self) -> Vec<usize> {
        let is_operand = |&index: &usize| {
            let is_value = index > 0 && WITH_VALUES.iter().any(|it| self.0[index - 1] == *it);
            !is_value && !self.0[index].as_encoded_bytes().starts_with(b"-")
        };
        (self.toolchain().iter().count()..end_of_options(&self.0)).filter(is_operand).collect()
    }

    pub fn subcommand(&self) -> &str {
        self.operands().first().and_then(|&index| self.0[index].to_str()).unwrap_or_default()
    }

    pub fn replace_subcommand(&mut self, words: &[&str]) {
        if let Some(&index) = self.operands().first() {
            self.0.splice(index..=index, words.iter().map(OsString::from));
        }
    }

    /// Removes the subcommand's operands.
    pub fn take_operands(&mut self) -> Vec<OsString> {
        let indexes = self.operands().into_iter().skip(1).enumerate();
        indexes.map(|(removed, index)| self.0.remove(index - removed)).collect()
    }

    /// Removes `--`, and gives the words after it.
    pub fn take_trailing(&mut self) -> Vec<OsString> {
        self.0.drain(end_of_options(&self.0)..).skip(1).collect()
    }

    /// Adds a `--config` for the commands that run programs.
    pub fn add_config(&mut self, value: String) {
        // Where those have such options after their name, cargo forgets any before it. Another
        // subcommand may be an external one, which has other options.
        let after = self.operands().first().map(|index| index + 1).filter(|&index| {
            matches!(self.subcommand(), "run" | "test" | "bench")
                && Self(self.0[index..].into()).has("--config")
        });
        let index = after.unwrap_or(self.toolchain().iter().count());
        self.0.splice(index..index, ["--config".into(), value.into()]);
    }

    /// Whether `NAME` or `NAME=VALUE` is among the options.
    pub fn has(&self, name: &str) -> bool {
        let options = &self.0[..end_of_options(&self.0)];
        options.iter().any(|word| word.to_string_lossy().split('=').next() == Some(name))
    }

    /// Removes an option that has no value, and says whether it was there.
    pub fn take_flag(&mut self, name: &str) -> bool {
        let end = end_of_options(&self.0);
        self.0.extract_if(..end, |word| word == name).count() > 0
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
