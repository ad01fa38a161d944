//! The programmer's file and line, for an error that comes before the debug information is lowered.
//!
//! These decode nodes and search them, which is too slow for anything but an error.

use cranelift_entity::EntityRef;
use varloc_source::SiteId;

use super::{Key, Kind, Metadata, Node};

/// Where the function or the variable with this symbol is defined.
#[cold]
pub fn definition_line(metadata: &dyn Metadata, symbol: &[u8]) -> Option<String> {
    let nodes = |kind| {
        let all = (0..metadata.count(kind)).map(move |id| metadata.nth(kind, id));
        all.filter(move |node| node.kind == kind).filter_map(|node| metadata.node(node).ok())
    };
    let functions = nodes(Kind::Subprogram).filter(|node| node.reference(Key::Unit).is_some());
    let node = functions.chain(nodes(Kind::Global)).find(|node| {
        node.get(Key::LinkageName).text().or(node.get(Key::Name).text()) == Some(symbol)
    })?;
    shown(&node, node.number(Key::Line)?)
}

#[cold]
pub fn site_line(metadata: &dyn Metadata, site: SiteId) -> Option<String> {
    let site = metadata.site(metadata.nth(Kind::Site, site.index())).ok()?;
    shown(&metadata.node(metadata.nth(Kind::Block, site.scope?.index())).ok()?, site.line)
}

fn shown(scope: &Node, line: u32) -> Option<String> {
    let file = scope.child(Key::File).ok()??;
    (line != 0).then(|| format!("{}:{line}", file.text(Key::Filename)))
}
