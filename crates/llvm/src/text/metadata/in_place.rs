//! Finds the nodes that are written where they are used, as in `!dbg !DILocation(line: 1, scope: !4)`.
//!
//! LLVM gives a number to every node that has an entry, so only IR that was written by hand has any.

use std::ops::Range;

use memchr::{memchr, memmem};

use crate::error::{Fault, Result};
use crate::limits;
use crate::text::line;

/// Whether there seems to be one in these parts of the file. It may be in a string or a comment.
pub fn is_suspected(file: &[u8], parts: &[Range<usize>]) -> bool {
    let finder = memmem::Finder::new("!DI");
    parts.iter().any(|part| {
        finder.find_iter(&file[part.clone()]).any(|offset| starts_node(file, part.start + offset))
    })
}

/// The text of each such node, each before those that it is in.
pub fn find(file: &[u8]) -> Result<Vec<Range<usize>>> {
    let (mut found, mut open, mut depth) = (Vec::new(), Vec::new(), 0_usize);
    let mut offset = 0;
    while let Some(&byte) = file.get(offset) {
        let past = |end| memchr(end, &file[offset + 1..]).map_or(file.len(), |at| offset + 1 + at);
        match byte {
            b'"' => offset = past(b'"'),
            b';' => offset += line(&file[offset..]).len(),
            b'!' if starts_node(file, offset) => open.push((offset, depth)),
            b'(' => depth += 1,
            b')' => {
                depth = depth.saturating_sub(1);
                found.extend(open.pop_if(|node| node.1 == depth).map(|node| node.0..offset + 1));
            }
            _ => {}
        }
        if open.len() > limits::NESTING as usize {
            return Err(Fault::limit(offset, "metadata that is nested so deeply"));
        }
        offset += 1;
    }
    Ok(found)
}

/// Expressions are the exception: LLVM writes all of them in place.
#[inline]
fn starts_node(file: &[u8], offset: usize) -> bool {
    let (before, rest) = file.split_at(offset);
    if rest.starts_with(b"!DIExpression") {
        return false;
    }
    let before = before.trim_ascii_end();
    !before.ends_with(b"=")
        && !before.ends_with(b"distinct")
        && rest.strip_prefix(b"!DI").is_some_and(|class| {
            !class.starts_with(b"ArgList")
                && class.iter().find(|byte| !byte.is_ascii_alphabetic()) == Some(&b'(')
        })
}
