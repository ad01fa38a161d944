//! Reads what a fixture's opening comments ask for.

/// Which output of `varloc compile` is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Mir,
    Dwarf,
    Error,
}

/// A comment of the form `; KIND: ARGS` or `; KIND(LABEL): ARGS`.
#[derive(Debug)]
pub(super) struct Directive {
    pub(super) kind: Kind,
    label: Option<String>,
    pub(super) args: Vec<String>,
}

impl Directive {
    /// What takes the place of the fixture's extension in the expected file's name.
    pub(super) fn extension(&self) -> String {
        let label = self.label.as_ref().map(|label| format!("{label}.")).unwrap_or_default();
        let kind = match self.kind {
            Kind::Mir => "mir",
            Kind::Dwarf => "dwarf",
            Kind::Error => "error",
        };
        format!("{label}expected.{kind}")
    }
}

/// The directives that come before the first line that is neither a comment nor blank.
pub(super) fn parse(fixture: &str) -> Vec<Directive> {
    let lines = fixture
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    lines.map_while(|line| line.strip_prefix(';')).filter_map(parse_comment).collect()
}

fn parse_comment(comment: &str) -> Option<Directive> {
    let (head, args) = comment.trim_start().split_once(':')?;
    let (kind, label) = match head.split_once('(') {
        Some((kind, label)) => (kind, Some(label.strip_suffix(')')?.to_owned())),
        None => (head, None),
    };
    let kind = match kind {
        "mir" => Kind::Mir,
        "dwarf" => Kind::Dwarf,
        "error" => Kind::Error,
        _ => return None,
    };
    Some(Directive { kind, label, args: args.split_whitespace().map(String::from).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_opening_comments_are_directives() {
        let directives = parse(
            "; Prose: not a directive.\n; mir: -O0  -j 1\n\n; dwarf(fast):\ncode\n; error: late\n",
        );
        let found: Vec<_> = directives.iter().map(|d| (d.extension(), d.args.join(" "))).collect();
        assert_eq!(
            found,
            [
                ("expected.mir".into(), "-O0 -j 1".into()),
                ("fast.expected.dwarf".into(), String::new())
            ]
        );
    }
}
