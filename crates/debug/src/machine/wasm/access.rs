//! Which bytes of memory an instruction reads and writes.

use wasmparser::{MemArg, MemArgTarget, Operator};

/// Some bytes, in terms of an instruction's operands.
#[derive(Clone, Copy)]
pub struct Extent {
    /// How many operands lie above the address.
    pub depth: u32,
    /// What is added to the address.
    pub offset: u64,
    /// How many bytes there are, unless the topmost operand says so.
    pub length: Option<u64>,
}

/// What one instruction does to the first memory.
#[derive(Clone, Copy)]
pub struct Access {
    /// What it reads.
    pub read: Option<Extent>,
    /// What it writes, or may write.
    pub written: Option<Extent>,
}

impl Access {
    /// None if the instruction leaves that memory alone.
    pub fn of(operator: &Operator<'_>) -> Option<Access> {
        let bulk =
            |memory, depth| (memory == 0).then_some(Extent { depth, offset: 0, length: None });
        let (read, written) = match *operator {
            Operator::MemoryCopy { dst_mem, src_mem } => (bulk(src_mem, 1), bulk(dst_mem, 2)),
            Operator::MemoryFill { mem } | Operator::MemoryInit { mem, .. } => (None, bulk(mem, 2)),
            Operator::MemoryAtomicNotify { .. } => return None,
            _ => {
                let (name, memarg) = memarg(operator)
                    .filter(|(_, memarg)| memarg.target == MemArgTarget::Memory(0))?;
                let has = |word| name.contains(word);
                let depth = match () {
                    () if has("Cmpxchg") || has("Wait") => 2,
                    () if has("Store") || has("Rmw") || has("Lane") => 1,
                    () => 0,
                };
                let length = Some(1 << memarg.max_align);
                let extent = Extent { depth, offset: memarg.offset, length };
                ((!has("Store")).then_some(extent), (has("Store") || has("Rmw")).then_some(extent))
            }
        };
        read.or(written).map(|_| Access { read, written })
    }
}

macro_rules! define_memarg {
    (@field $operator:ident $op:ident memarg $($others:ident)*) => {
        if let Operator::$op { memarg, .. } = $operator {
            return Some((stringify!($op), *memarg));
        }
    };
    (@field $operator:ident $op:ident $($others:ident)*) => { {} };
    ($(@$proposal:ident $op:ident $({ $($field:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        /// The name and the immediate of any of the hundred or so loads, stores and atomic accesses.
        fn memarg(operator: &Operator<'_>) -> Option<(&'static str, MemArg)> {
            match operator {
                $(Operator::$op { .. } => { define_memarg!(@field operator $op $($($field)*)?) })*
                _ => {}
            }
            None
        }
    };
}
wasmparser::for_each_operator!(define_memarg);
