//! Writes one function of LLVM IR with debug info.

use std::fmt::{Display, Write};

use crate::Target;

/// The metadata that every file has.
pub(super) const FUNCTION: Node = Node(2);
pub(super) const INT: Node = Node(3);

const PRELUDE: &str = r#"
declare i32 @input()
declare void @output(i32)
declare void @escape(ptr)
declare i32 @work(i32, i32)
declare i32 @choose(i32)
declare i32 @risk(i32)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "shape.c", directory: ".")
!2 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{})
!5 = !{i32 2, !"Debug Info Version", i32 3}
"#;

#[derive(Clone, Copy)]
pub(super) struct Node(u32);

impl Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "!{}", self.0)
    }
}

/// The function `i32 @f(i32 %x, ptr %p)`, from its block `entry` on.
pub(super) struct Text {
    pub(super) target: Target,
    /// What comes before the function, and what follows its parameters.
    pub(super) globals: String,
    pub(super) attributes: String,
    /// How many instructions it has, without those from [`Text::phi`].
    pub(super) instructions: usize,
    body: String,
    metadata: String,
    nodes: u32,
    /// Where instructions and records come from.
    pub(super) site: Node,
}

impl Text {
    pub(super) fn new(target: Target) -> Self {
        let (globals, attributes, instructions, body, metadata) = Default::default();
        let mut text = Text {
            target,
            globals,
            attributes,
            instructions,
            body,
            metadata,
            nodes: 6,
            site: FUNCTION,
        };
        text.next_line();
        text
    }

    pub(super) fn node(&mut self, text: impl Display) -> Node {
        let node = Node(self.nodes);
        self.nodes += 1;
        _ = writeln!(self.metadata, "{node} = {text}");
        node
    }

    pub(super) fn next_line(&mut self) {
        self.site = self.node(format!("!DILocation(line: {}, scope: {FUNCTION})", self.nodes));
    }

    pub(super) fn variable(&mut self, scope: Node, ty: Node) -> Node {
        self.node(format!(
            r#"!DILocalVariable(name: "v{}", scope: {scope}, type: {ty})"#,
            self.nodes
        ))
    }

    /// `count` variables of the function, each an `int`.
    pub(super) fn variables(&mut self, count: usize) -> Vec<Node> {
        (0..count).map(|_| self.variable(FUNCTION, INT)).collect()
    }

    pub(super) fn block(&mut self, name: impl Display) {
        _ = writeln!(self.body, "{name}:");
        self.next_line();
    }

    pub(super) fn inst(&mut self, text: impl Display) {
        self.instructions += 1;
        _ = writeln!(self.body, "  {text}, !dbg {}", self.site);
    }

    /// From pairs of a value and a block.
    pub(super) fn phi(
        &mut self,
        name: &str,
        inputs: impl Iterator<Item = (impl Display, impl Display)>,
    ) {
        let inputs: Vec<_> = inputs.map(|(value, block)| format!("[{value}, %{block}]")).collect();
        _ = writeln!(self.body, "  {name} = phi i32 {}", inputs.join(", "));
    }

    pub(super) fn record(
        &mut self,
        kind: &str,
        value: impl Display,
        variable: Node,
        expression: &str,
    ) {
        let site = self.site;
        _ = writeln!(
            self.body,
            "  #dbg_{kind}({value}, {variable}, !DIExpression({expression}), {site})"
        );
    }

    pub(super) fn assign(&mut self, variable: Node, value: impl Display) {
        self.record("value", format!("i32 {value}"), variable, "");
    }

    pub(super) fn finish(self) -> String {
        let Text { target, globals, attributes, body, metadata, .. } = self;
        let triple =
            if target == Target::Wasm32 { "wasm32-unknown-wasi" } else { "aarch64-linux-gnu" };
        format!(
            "target triple = \"{triple}\"\n{globals}\n\
             define i32 @f(i32 %x, ptr %p) {attributes} !dbg {FUNCTION} {{\nentry:\n{body}}}\n{PRELUDE}{metadata}"
        )
    }
}
