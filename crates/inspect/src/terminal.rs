//! Text for people: colours, and names from the input made safe to print.
//!
//! Pages are always written in colour, and the command strips it where it is not wanted.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use varloc_binary::SourceFile;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Some text, and how to paint it.
pub(crate) type Span = (Style, String);

/// Paints `spans` in lines of at most `width` characters, broken at spaces. Each line after the first
/// starts with `indent` spaces. A word that is too long for a line loses its middle.
pub(crate) fn wrap(spans: &[Span], width: usize, indent: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    // Spaces at the end of a line must stay outside the paint, where they can be trimmed.
    let painted = |style: Style, run: &str| {
        let (text, spaces) = run.split_at(run.trim_end().len());
        if text.is_empty() { spaces.into() } else { paint(style, text) + spaces }
    };
    for (style, text) in spans {
        let mut run = String::new();
        for word in text.split_inclusive(' ') {
            let length = word.trim_end().chars().count();
            if length > 0 && used + length > width && used > indent {
                lines.push(line + &painted(*style, &run));
                (line, run, used) = (" ".repeat(indent), String::new(), indent);
            }
            match width.saturating_sub(used) {
                room if length > room => run += &(label(word.trim_end(), room) + " "),
                _ => run += word,
            }
            used += word.chars().count();
        }
        line += &painted(*style, &run);
    }
    lines.push(line);
    lines
}

/// `spans`, with a comma after each but the last.
pub(crate) fn with_commas(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.iter_mut().rev().skip(1).for_each(|(_, text)| text.push_str(", "));
    spans
}

/// Whether a character could drive a terminal, start a line or turn the direction of what follows.
pub(crate) fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text`, with an escape for each character that could drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let escape =
        |c: char| if is_active(c) { c.escape_default().collect() } else { String::from(c) };
    text.chars().map(escape).collect()
}

/// A name that is printable and at most `width` characters long. A longer one loses its middle.
pub(crate) fn label(name: &str, width: usize) -> String {
    let (name, width) = (if name.is_empty() { "(unnamed)" } else { name }, width.max(1));
    // A page shows one name many times, so the time must not grow with the name's length.
    let mut chars = name.chars();
    let head: String = chars.by_ref().take(width).collect();
    let tail = chars.as_str();
    let tail = &tail[tail.char_indices().nth_back(width).map_or(0, |(start, _)| start)..];
    let name: Vec<char> = printable(&(head + tail)).chars().collect();
    if name.len() <= width {
        return name.into_iter().collect();
    }
    let (head, tail) = (&name[..width / 2], &name[name.len() - (width - 1) / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

/// The name of a file and a line in it, as far as they are known.
pub(crate) fn source(file: Option<&SourceFile>, line: Option<u64>) -> String {
    let Some(file) = file else { return String::new() };
    let name = printable(file.name());
    line.map_or(name.to_string(), |line| format!("{name}:{line}"))
}

/// A number with commas between its thousands.
pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A count and its noun, such as `1,024 bytes`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}
