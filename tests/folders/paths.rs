//! Finds the paths in a file of Rust. It works on tokens, so that it sees inside macros too.

use proc_macro2::{TokenStream, TokenTree};

/// The segments of a path.
pub type Path = Vec<String>;

/// What one file names.
#[derive(Default)]
pub struct Paths {
    /// Each path that starts with `crate` or `super`, from the crate's root.
    pub used: Vec<Path>,
    /// The name that each of the file's own `use` items binds, and the path from the crate's root.
    /// A path into another crate looks like one into a child module.
    pub imports: Vec<(String, Path)>,
}

impl Paths {
    /// Those in the file of `module`.
    pub fn new(tokens: TokenStream, module: &[String]) -> Self {
        let mut paths = Paths::default();
        let tokens = Vec::from_iter(tokens);
        for start in (1..tokens.len()).filter(|&index| is_word(&tokens[index - 1], "use")) {
            let imports = use_tree(&tokens[start..], Path::new()).0.into_iter();
            paths.imports.extend(imports.map(|(name, path)| (name, absolute(&path, module))));
        }
        paths.find_used(&tokens, module);
        paths
    }

    fn find_used(&mut self, mut tokens: &[TokenTree], module: &[String]) {
        while let [first, rest @ ..] = tokens {
            tokens = match (first, rest) {
                (_, [TokenTree::Ident(name), TokenTree::Group(body), rest @ ..])
                    if is_word(first, "mod") =>
                {
                    if name != "tests" {
                        let inner = [module, &[name.to_string()]].concat();
                        self.find_used(&Vec::from_iter(body.stream()), &inner);
                    }
                    rest
                }
                (TokenTree::Group(group), _) => {
                    self.find_used(&Vec::from_iter(group.stream()), module);
                    rest
                }
                (TokenTree::Ident(word), _)
                    if (word == "crate" || word == "super") && after_colons(rest).is_some() =>
                {
                    let (leaves, rest) = use_tree(tokens, Path::new());
                    self.used.extend(leaves.iter().map(|(_, path)| absolute(path, module)));
                    rest
                }
                _ => rest,
            };
        }
    }
}

/// Reads a path or a tree such as `a::{b, c as d}` that follows `prefix`. Gives the name and the path
/// of each leaf, and the tokens that are left.
fn use_tree(tokens: &[TokenTree], mut prefix: Path) -> (Vec<(String, Path)>, &[TokenTree]) {
    match tokens {
        [TokenTree::Group(group), rest @ ..] => {
            let inner = Vec::from_iter(group.stream());
            let branches = inner.split(|token| is_mark(token, ',')).filter(|it| !it.is_empty());
            (branches.flat_map(|branch| use_tree(branch, prefix.clone()).0).collect(), rest)
        }
        [TokenTree::Ident(segment), rest @ ..] => {
            prefix.extend((segment != "self").then(|| segment.to_string()));
            let name = match (after_colons(rest), rest) {
                (Some(rest), _) => return use_tree(rest, prefix),
                (None, [word, name, ..]) if is_word(word, "as") => name.to_string(),
                (None, _) => prefix.last().cloned().unwrap_or_default(),
            };
            (vec![(name, prefix)], rest)
        }
        // A glob, or generic arguments.
        _ => (vec![("*".into(), prefix)], tokens),
    }
}

/// The path from the crate's root, for one that is written in `module`.
fn absolute(path: &[String], module: &[String]) -> Path {
    let mut result = module.to_vec();
    for segment in path {
        match segment.as_str() {
            "crate" => result.clear(),
            "super" => drop(result.pop()),
            _ => result.push(segment.clone()),
        }
    }
    result
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    let (colons, rest) = tokens.split_at_checked(2)?;
    colons.iter().all(|token| is_mark(token, ':')).then_some(rest)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
