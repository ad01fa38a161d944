//! The few keys of cargo's configuration that varloc must not override.
//!
//! A stable cargo cannot print its configuration, and the crate `cargo-config2` reads neither
//! `--config` nor `include`. What cannot be read is passed over here, since cargo will report it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::de::{DeTable, DeValue};

use super::toolchain;
use super::words::Words;

/// The keys that are read from the environment too.
const VARIABLES: [(&str, &str); 2] =
    [("CARGO_BUILD_TARGET", "target"), ("CARGO_BUILD_RUSTC_WRAPPER", "rustc-wrapper")];

/// cargo's configuration.
#[derive(Default)]
pub struct Config {
    /// The one that counts comes first.
    settings: Vec<Setting>,
    /// The files that have been read, since they may include each other.
    files: HashSet<PathBuf>,
    /// Whether `--config` names the build directory, and so outranks the environment.
    pub forces_build_dir: bool,
}

struct Setting {
    key: Vec<String>,
    /// Empty unless the value is a string.
    text: OsString,
    /// Where a relative path starts.
    root: PathBuf,
}

impl Config {
    /// Reads `--config`, the environment and cargo's files.
    pub fn load(words: &Words) -> Self {
        let mut config = Self::default();
        let current = env::current_dir().unwrap_or_default();
        for value in words.values("--config").iter().rev() {
            match current.join(value) {
                path if path.exists() => config.add_file(&path),
                _ => config.add_text(&value.to_string_lossy(), &current, &current),
            }
        }
        config.forces_build_dir = config.get(&["build", "build-dir"]).is_some();
        for (variable, key) in VARIABLES {
            let (key, root) = (vec!["build".into(), key.into()], current.clone());
            config.settings.extend(env::var_os(variable).map(|text| Setting { key, text, root }));
        }
        let folders = current.ancestors().map(|folder| folder.join(".cargo"));
        for folder in folders.chain(toolchain::cargo_home()) {
            let old = folder.join("config");
            config.add_file(&if old.is_file() { old } else { folder.join("config.toml") });
        }
        config
    }

    fn add_file(&mut self, path: &Path) {
        if let Ok(text) = fs::read_to_string(path)
            && fs::canonicalize(path).is_ok_and(|path| self.files.insert(path))
        {
            let folder = path.parent().unwrap_or(path);
            self.add_text(&text, folder, folder.parent().unwrap_or(folder));
        }
    }

    /// Included files are found from `folder`, and other paths from `root`.
    fn add_text(&mut self, text: &str, folder: &Path, root: &Path) {
        let Ok(table) = DeTable::parse(text) else { return };
        let table = table.get_ref();
        for name in ["build", "target"] {
            if let Some(value) = table.get(name) {
                self.add_value(vec![name.into()], value.get_ref(), root);
            }
        }
        let included = table.get("include").and_then(|list| list.get_ref().as_array());
        for item in included.into_iter().flat_map(|list| list.iter().rev()) {
            if let Some(path) = item.get_ref().get("path").unwrap_or(item).get_ref().as_str() {
                self.add_file(&folder.join(path));
            }
        }
    }

    fn add_value(&mut self, key: Vec<String>, value: &DeValue<'_>, root: &Path) {
        let Some(table) = value.as_table() else {
            let text = value.as_str().unwrap_or_default().into();
            return self.settings.push(Setting { key, text, root: root.into() });
        };
        for (name, value) in table {
            let key = [&key[..], &[name.get_ref().to_string()]].concat();
            self.add_value(key, value.get_ref(), root);
        }
    }

    fn get(&self, key: &[&str]) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }

    pub fn has_target(&self) -> bool {
        self.get(&["build", "target"]).is_some()
    }

    /// Each `CONDITION` whose table `target.'cfg(CONDITION)'` has this key.
    pub fn conditions_with<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.settings.iter().filter_map(move |setting| match &setting.key[..] {
            [table, target, name] if table == "target" && name == key => {
                target.strip_prefix("cfg(")?.strip_suffix(')')
            }
            _ => None,
        })
    }

    /// Whether a file or `--config` may name the linker for this target.
    pub fn may_have_linker(&self, triple: &str) -> bool {
        self.get(&["target", triple, "linker"]).is_some()
            || self.conditions_with("linker").next().is_some()
    }

    /// The program through which plain cargo would run rustc.
    pub fn rustc_wrapper(&self) -> Option<PathBuf> {
        let (name, root) = match env::var_os("RUSTC_WRAPPER") {
            Some(name) => (name, env::current_dir().unwrap_or_default()),
            None => self
                .get(&["build", "rustc-wrapper"])
                .map(|it| (it.text.clone(), it.root.clone()))?,
        };
        // A plain name is looked for on the path, and an empty one turns the wrapper off.
        match Path::new(&name).components().count() {
            0 => None,
            1 => Some(name.into()),
            _ => Some(root.join(name)),
        }
    }
}
