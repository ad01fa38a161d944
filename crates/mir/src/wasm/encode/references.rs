//! The instructions for references, and for the globals and tables that a program declares.

use varloc_emit::WasmField;
use wasm_encoder::{RefType, ValType};

use super::{Encoder, HOLE};
use crate::generic::TableAccess;
use crate::ir::{Operand, Symbol, Type};
use crate::wasm::{Inst, Op};

impl Encoder<'_> {
    /// Encodes `inst` if it is one of those.
    pub(super) fn reference(&mut self, inst: &Inst) -> bool {
        let first = inst.args().first().or(inst.results().first());
        let reference =
            first.and_then(|&Operand { value, .. }| match self.function.values.ty(value) {
                Type::ExternRef => Some(RefType::EXTERNREF),
                Type::FuncRef => Some(RefType::FUNCREF),
                Type::Exception => Some(RefType::EXNREF),
                _ => None,
            });
        match (inst.op, reference) {
            (Op::Const { .. }, Some(ty)) => _ = self.sink().ref_null(ty.heap_type),
            (Op::IsZero, Some(_)) => _ = self.sink().ref_is_null(),
            (Op::Select, Some(ty)) => _ = self.sink().typed_select(ValType::Ref(ty)),
            (Op::GetGlobal { global }, _) => self.get_global(WasmField::Global(global.into())),
            (Op::SetGlobal { global }, _) => {
                self.sink().global_set(HOLE);
                self.relocate(0, WasmField::Global(global.into()));
            }
            (Op::TableAccess { access, table }, _) => self.access_table(access, table),
            (Op::TableCopy { to, from }, _) => {
                self.sink().table_copy(HOLE, HOLE);
                self.relocate(1, WasmField::NamedTable(to.into()));
                self.relocate(0, WasmField::NamedTable(from.into()));
            }
            _ => return false,
        }
        true
    }

    fn access_table(&mut self, access: TableAccess, table: Option<Symbol>) {
        let mut sink = self.sink();
        match access {
            TableAccess::Get => sink.table_get(HOLE),
            TableAccess::Set => sink.table_set(HOLE),
            TableAccess::Size => sink.table_size(HOLE),
            TableAccess::Grow => sink.table_grow(HOLE),
            TableAccess::Fill => sink.table_fill(HOLE),
        };
        self.relocate(0, table.map_or(WasmField::CallTable, |it| WasmField::NamedTable(it.into())));
    }
}
