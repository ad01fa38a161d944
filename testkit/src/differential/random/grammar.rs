//! Writes random sentences of a grammar.
//!
//! A grammar is a prelude, a line `%%`, and rules. A rule is its name, and then its alternatives:
//!
//! ```text
//! # A comment.
//! statement
//!   | x += $value;
//!   > if (@value) { $statement } else { x = @value; }
//! ```
//!
//! An alternative that starts with `>` nests: it is taken only inside a few others that do. A line
//! that is indented further continues an alternative. `= a b` lists alternatives of one word each.
//!
//! | In an alternative | Stands for |
//! |---|---|
//! | `$name` | a sentence of that rule |
//! | `@name` | the same, but one sentence serves every `@name` of this alternative |
//! | `$16`, `@16` | a number below 16 |
//! | `$this` | the number of the function that is being written |
//! | `$earlier` | the number of a function in the first half so far, so that calls are shallow |
//! | `@label` | a new identifier |

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

/// How deep the alternatives that nest may be.
const MAX_DEPTH: u32 = 3;

pub(super) struct Grammar<'a> {
    pub(super) prelude: &'a str,
    rules: HashMap<&'a str, Vec<Alternative>>,
}

struct Alternative {
    text: String,
    nests: bool,
}

impl<'a> Grammar<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self> {
        let (prelude, body) = text.split_once("%%\n").context("a grammar has a line `%%`")?;
        let (mut rules, mut name) = (HashMap::<_, Vec<_>>::new(), "");
        for line in body.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let Some(rest) = line.strip_prefix("  ") else {
                name = line;
                continue;
            };
            let rule = rules.entry(name).or_default();
            let plain = |text: &str| Alternative { text: text.into(), nests: false };
            match rest.split_at(1) {
                ("|", text) => rule.push(plain(text.trim())),
                (">", text) => rule.push(Alternative { nests: true, ..plain(text.trim()) }),
                ("=", words) => rule.extend(words.split_whitespace().map(plain)),
                (" ", text) => {
                    let last = rule.last_mut().context("there is no alternative to continue")?;
                    last.text += &format!("\n{text}");
                }
                _ => bail!("`{line}` is no alternative"),
            }
        }
        Ok(Self { prelude, rules })
    }
}

pub(super) struct Writer<'a> {
    grammar: &'a Grammar<'a>,
    random: Rng,
    function: u32,
    labels: u32,
}

impl<'a> Writer<'a> {
    pub(super) fn new(grammar: &'a Grammar<'a>, seed: u32) -> Self {
        Self { grammar, random: Rng::with_seed(seed.into()), function: 0, labels: 0 }
    }

    /// Fills in `template`, as a part of the function with this number.
    pub(super) fn write(&mut self, template: &str, function: u32) -> Result<String> {
        self.function = function;
        self.fill(template, 0)
    }

    fn fill(&mut self, mut template: &str, depth: u32) -> Result<String> {
        let (mut text, mut shared) = (String::new(), HashMap::new());
        while let Some(start) = template.find(['$', '@']) {
            let (mark, rest) = template[start..].split_at(1);
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len());
            let name = &rest[..end];
            text += &template[..start];
            if mark == "$" {
                text += &self.sentence(name, depth)?;
            } else {
                if !shared.contains_key(name) {
                    shared.insert(name, self.sentence(name, depth)?);
                }
                text += &shared[name];
            }
            template = &rest[end..];
        }
        Ok(text + template)
    }

    fn sentence(&mut self, name: &str, depth: u32) -> Result<String> {
        if let Ok(limit) = name.parse::<u32>() {
            return Ok(self.random.u32(..limit).to_string());
        }
        match name {
            "this" => Ok(self.function.to_string()),
            "earlier" => Ok(self.random.u32(..self.function.div_ceil(2)).to_string()),
            "label" => {
                self.labels += 1;
                Ok(format!("label{}", self.labels))
            }
            _ => {
                let rule =
                    self.grammar.rules.get(name).with_context(|| format!("no rule {name}"))?;
                let open: Vec<_> =
                    rule.iter().filter(|it| !it.nests || depth < MAX_DEPTH).collect();
                ensure!(!open.is_empty(), "every alternative of {name} nests");
                let chosen = open[self.random.u32(..open.len() as u32) as usize];
                self.fill(&chosen.text, depth + u32::from(chosen.nests))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_ends_and_shared_sentences_are_equal() -> Result<()> {
        let grammar = Grammar::parse("%%\ntree\n  = x\n  > ($tree)\npair\n  | @1000 @1000\n")?;
        let mut writer = Writer::new(&grammar, 1);
        let trees = writer.write(&"$tree ".repeat(100), 0)?;
        assert!(trees.contains("(((x)))") && !trees.contains("(((("), "{trees}");
        let pair = writer.write("$pair", 0)?;
        assert!(pair.split_once(' ').is_some_and(|(left, right)| left == right), "{pair}");
        Ok(())
    }
}
