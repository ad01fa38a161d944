//! What cargo asks of rustc for one crate.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use varloc::Target;

/// rustc's arguments.
pub struct Invocation {
    words: Vec<String>,
}

impl Invocation {
    /// `@FILE` stands for the lines of that file.
    pub fn new(arguments: &[OsString]) -> Result<Self> {
        let mut words = Vec::new();
        for word in arguments.iter().map(|word| word.to_string_lossy()) {
            match word.strip_prefix('@') {
                Some(file) => {
                    let text = fs::read_to_string(file);
                    let text = text.with_context(|| format!("cannot read {file}"))?;
                    words.extend(text.lines().map(String::from));
                }
                None => words.push(word.into()),
            }
        }
        Ok(Self { words })
    }

    /// The text of such a file.
    pub fn to_lines(&self) -> String {
        self.words.join("\n")
    }

    /// Each value of the option `name`, whether it is in the same word or the next.
    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(index, word)| {
            match word.strip_prefix(name)? {
                "" => self.words.get(index + 1).map(String::as_str),
                joined if name.starts_with("--") => joined.strip_prefix('='),
                joined => Some(joined),
            }
        })
    }

    pub fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values(name).last()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// Whether a list such as `--emit=dep-info,obj=PATH` has this item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        let mut items = self.values(name).flat_map(|list| list.split(','));
        items.any(|it| it.split('=').next() == Some(item))
    }

    /// Each `KEY=VALUE` of the options with these `names`. The value is empty if there is none.
    fn settings<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = (String, &'a str)> {
        names.iter().flat_map(|name| self.values(name)).map(|setting| {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            (key.replace('_', "-"), value)
        })
    }

    /// The last setting of each key, as `KEY=VALUE` or `KEY`.
    pub fn last_settings(&self, names: &[&str]) -> Vec<String> {
        let last: BTreeMap<_, _> = self.settings(names).collect();
        let join = |(key, value): (String, &str)| match value {
            "" => key,
            _ => format!("{key}={value}"),
        };
        last.into_iter().map(join).collect()
    }

    /// Each value of a `-C` option.
    pub fn each_codegen<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.settings(&["--codegen", "-C"]).filter(move |it| it.0 == key).map(|(_, value)| value)
    }

    /// The last value of a `-C` option.
    pub fn codegen<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.each_codegen(key).last()
    }

    /// Whether this makes code for the target, and is no query, check or crate for the host.
    pub fn generates_code(&self) -> bool {
        let needed = ["--target", "--crate-name", "--out-dir"];
        // rustc stops once it has printed anything else.
        let goes_on =
            |what: &str| what.starts_with("link-args") || what.starts_with("native-static-libs");
        self.values("--print").all(goes_on)
            && self.lists("--emit", "link")
            && needed.iter().all(|name| self.value(name).is_some())
    }

    /// The arguments that may name the crate's root file.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.words.iter().map(Path::new).filter(|it| it.extension().is_some_and(|it| it == "rs"))
    }

    pub fn name(&self) -> &str {
        self.value("--crate-name").unwrap_or_default()
    }

    pub fn triple(&self) -> &str {
        self.value("--target").unwrap_or_default()
    }

    pub fn target(&self) -> Result<Target> {
        varloc::target_of(self.triple()).with_context(|| {
            format!(
                "varloc does not compile for {}: pass a --target such as \
                 wasm32-unknown-unknown or aarch64-unknown-linux-gnu",
                self.triple()
            )
        })
    }

    pub fn makes(&self, crate_type: &str) -> bool {
        self.lists("--crate-type", crate_type)
    }

    pub fn makes_rlib(&self) -> bool {
        self.makes("lib") || self.makes("rlib")
    }

    /// The files of the crates that this one names.
    pub fn dependencies(&self) -> impl Iterator<Item = &Path> {
        self.values("--extern").filter_map(|it| Some(Path::new(it.split_once('=')?.1)))
    }

    /// Whether rustc will run a linker.
    pub fn links(&self) -> bool {
        self.has("--test")
            || self.value("--crate-type").is_none()
            || ["bin", "cdylib", "dylib"].iter().any(|crate_type| self.makes(crate_type))
    }

    pub fn folder(&self) -> PathBuf {
        self.value("--out-dir").unwrap_or_default().into()
    }

    /// How the names of the crate's outputs start, but for a library's `lib`.
    pub fn stem(&self) -> String {
        format!("{}{}", self.name(), self.codegen("extra-filename").unwrap_or_default())
    }

    /// The output whose name is the crate's between `prefix` and `extension`.
    pub fn output(&self, prefix: &str, extension: &str) -> PathBuf {
        self.folder().join(format!("{prefix}{}.{extension}", self.stem()))
    }

    /// The archives that rustc will write.
    pub fn archives(&self) -> Vec<PathBuf> {
        let rlib = self.makes_rlib().then_some("rlib");
        let staticlib = self.makes("staticlib").then_some("a");
        rlib.into_iter().chain(staticlib).map(|extension| self.output("lib", extension)).collect()
    }
}
