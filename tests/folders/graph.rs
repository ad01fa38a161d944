//! The arrows between a crate's folders, and the cycles among them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Result, anyhow};

use crate::paths::{Path, Paths};

const ROOT: &str = "the root";

/// For each folder, the folders that it depends on, each with one reason why.
type Arrows = BTreeMap<String, BTreeMap<String, String>>;

/// The files of a crate.
#[derive(Default)]
pub struct Crate {
    files: Vec<File>,
    /// Every module that has a file, or a folder with files.
    modules: BTreeSet<Path>,
    folders: BTreeSet<Path>,
    /// What each name that a module imports stands for.
    imports: BTreeMap<Path, Path>,
}

struct File {
    name: String,
    module: Path,
    used: Vec<Path>,
}

impl Crate {
    /// Adds the file with this path under `src`.
    pub fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let mut module: Path = name.trim_end_matches(".rs").split('/').map(String::from).collect();
        if module.iter().any(|part| part == "tests") {
            return Ok(());
        }
        self.folders.extend((1..module.len()).map(|length| module[..length].to_vec()));
        if ["lib.rs", "main.rs"].contains(&name) || name.ends_with("/mod.rs") {
            module.pop();
        }
        self.modules.extend((1..=module.len()).map(|length| module[..length].to_vec()));

        let Paths { used, imports } =
            Paths::new(text.parse().map_err(|error| anyhow!("{error}"))?, &module);
        let in_module = |(name, path)| ([&module[..], &[name]].concat(), path);
        self.imports.extend(imports.into_iter().map(in_module));
        self.files.push(File { name: name.into(), module, used });
        Ok(())
    }

    /// A shortest cycle through each folder that is on one, as a line for each arrow.
    pub fn cycles(&self) -> Vec<String> {
        let arrows = self.arrows();
        let (mut cycles, mut shown) = (Vec::new(), BTreeSet::new());
        for start in arrows.keys() {
            let Some(cycle) = shortest_cycle(&arrows, start).filter(|_| !shown.contains(&**start))
            else {
                continue;
            };
            let line =
                |&[from, to]: &[&str; 2]| format!("  {from} -> {to}: {}\n", arrows[from][to]);
            cycles.push(cycle.array_windows().map(line).collect());
            shown.extend(cycle);
        }
        cycles
    }

    fn arrows(&self) -> Arrows {
        let mut arrows = Arrows::new();
        let mut add = |from: String, to: String, reason: String| {
            arrows.entry(from).or_default().entry(to).or_insert(reason);
        };
        for File { name, module, used } in self.files.iter().filter(|file| !file.module.is_empty())
        {
            add(ROOT.into(), module[0].clone(), "it declares that".into());
            for path in used.iter().filter_map(|path| self.resolve(path, module)) {
                let reason = format!("{name} uses {}", path.join("::"));
                let common = common_length(module, &path);
                let ends = module.get(..=common).zip(path.get(..=common));
                match ends {
                    Some((from, to)) if self.is_compared(from) && self.is_compared(to) => {
                        add(from.join("::"), to.join("::"), reason);
                    }
                    _ if common == 0 => add(module[0].clone(), ROOT.into(), reason),
                    _ => {}
                }
            }
        }
        arrows
    }

    fn is_compared(&self, module: &[String]) -> bool {
        self.folders.contains(module) || module.len() == 1 && self.modules.contains(module)
    }

    /// Follows `path` through the imports of the modules around `user`. None if it leaves the crate.
    fn resolve(&self, path: &[String], user: &[String]) -> Option<Path> {
        let mut path = path.to_vec();
        // The bound stops at an import that binds its own first segment, such as `use a::a`.
        for _ in 0..=user.len() {
            let Some((head, tail)) = path.split_at_checked(common_length(user, &path) + 1) else {
                break;
            };
            let Some(source) = self.imports.get(head).filter(|_| !self.modules.contains(head))
            else {
                break;
            };
            let parent = &head[..head.len() - 1];
            let child = source.get(..head.len()).filter(|_| source.starts_with(parent));
            if child.is_some_and(|child| child != source && !self.modules.contains(child)) {
                return None;
            }
            path = [source, tail].concat();
        }
        Some(path)
    }
}

fn common_length(a: &[String], b: &[String]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The folders on the way from `start` back to it, with `start` at both ends.
fn shortest_cycle<'a>(arrows: &'a Arrows, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut walks, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(walk) = walks.pop_front() {
        for next in arrows.get(walk[walk.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&walk[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                walks.push_back(longer);
            }
        }
    }
    None
}
