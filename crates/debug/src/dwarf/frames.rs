//! The calls in the source that one frame of the machine stands for.

use super::{DebugInfo, Variable};

/// A call in the source, which may have been inlined into its caller's frame.
pub struct SourceFrame<'a> {
    /// The callee's name in the source.
    pub name: &'a str,
    /// Its linkage name, or else its name.
    pub symbol: &'a str,
    /// The file and the line that the call has reached.
    pub position: Option<(&'a str, u64)>,
    /// Its variables that are in scope.
    pub variables: Vec<&'a Variable>,
}

impl DebugInfo {
    /// The calls at `pc`, innermost first. There are none in a function without debug info.
    pub fn source_frames(&self, pc: u64) -> Vec<SourceFrame<'_>> {
        let Some(function) = self.function_at(pc) else { return Vec::new() };
        let frame = |name, symbol| SourceFrame { name, symbol, position: None, variables: vec![] };
        let mut frames = vec![frame(&function.name, function.linkage_name())];
        for scope in function.scopes_at(pc) {
            if let Some(call) = &scope.inlined {
                frames[0].position = Some((&call.file, call.line));
                frames.insert(0, frame(&call.name, &call.symbol));
            }
            frames[0].variables.extend(&scope.variables);
        }
        frames[0].position = self.lines.at(pc).map(|row| (row.path(), row.line));
        frames
    }
}
