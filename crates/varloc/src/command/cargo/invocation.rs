//! What cargo asks of rustc for one crate, and the object that varloc makes for it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use varloc::{DwarfVersion, Level, Options, Target};

use crate::command::backend::{Object, Settings, unmet};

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

    /// Whether a list such as `--emit=dep-info,link` has this item.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.values(name).flat_map(|list| list.split(',')).any(|it| it == item)
    }

    /// The last value of a `-C` option, which is empty if it has none.
    pub fn codegen(&self, key: &str) -> Option<&str> {
        let settings = self.values("--codegen").chain(self.values("-C"));
        let pairs = settings.map(|setting| setting.split_once('=').unwrap_or((setting, "")));
        pairs.filter(|(name, _)| name.replace('_', "-") == key).map(|(_, value)| value).last()
    }

    /// Whether this makes code for the target, and is no query, check or crate for the host.
    pub fn generates_code(&self) -> bool {
        let needed = ["--target", "--crate-name", "--out-dir"];
        self.lists("--emit", "link") && needed.iter().all(|name| self.value(name).is_some())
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

    /// Whether rustc will run a linker.
    pub fn links(&self) -> bool {
        self.words.iter().any(|word| word == "--test")
            || self.value("--crate-type").is_none()
            || ["bin", "cdylib", "dylib"].iter().any(|crate_type| self.makes(crate_type))
    }

    pub fn folder(&self) -> PathBuf {
        self.value("--out-dir").unwrap_or_default().into()
    }

    /// The output whose name is the crate's between `prefix` and `extension`.
    pub fn output(&self, prefix: &str, extension: &str) -> PathBuf {
        let extra = self.codegen("extra-filename").unwrap_or_default();
        self.folder().join(format!("{prefix}{}{extra}.{extension}", self.name()))
    }

    /// The IR that rustc has written.
    pub fn ir(&self) -> Result<Ir> {
        let path = self.output("", "ll");
        let text = fs::read_to_string(&path);
        text.map(Ir).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn compile(&self, ir: &Ir, settings: &Settings) -> Result<Object> {
        let mut warnings = Vec::new();
        for feature in ir.features() {
            let Some(unmet) = unmet::of_feature(feature) else { continue };
            let message = unmet.message(&format!("the target feature `{feature}`"));
            if unmet.is_essential {
                bail!(message);
            }
            warnings.push(message);
        }
        let mut options = Options::default();
        options.target = Some(self.target()?);
        let is_optimised = self.words.iter().any(|word| word == "-O")
            || self.codegen("opt-level").is_some_and(|level| level != "0");
        options.level = if is_optimised { Level::Optimised } else { Level::Fast };
        if self.codegen("dwarf-version") == Some("5") {
            options.dwarf_version = DwarfVersion::V5;
        }
        // rustc has the linker drop whatever is not used.
        (options.function_sections, options.data_sections) = (true, true);
        settings.compile(ir.0.as_bytes(), options, warnings)
    }
}

/// A crate's IR.
pub struct Ir(String);

impl Ir {
    /// How the name of LLVM's object for the same code ends.
    pub fn object_suffix(&self) -> Result<String> {
        let unit = self.0.lines().find_map(|line| line.strip_prefix("source_filename = "));
        Ok(format!(".{}.rcgu.o", unit.context("rustc's IR has no name")?.trim_matches('"')))
    }

    /// The features of the target, of the command line and of single functions.
    fn features(&self) -> BTreeSet<&str> {
        let groups = self.0.lines().filter(|line| line.starts_with("attributes #"));
        let lists = groups.filter_map(|line| line.split_once("\"target-features\"=\""));
        lists.filter_map(|(_, rest)| rest.split('"').next()).flat_map(|it| it.split(',')).collect()
    }
}
