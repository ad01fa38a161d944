//! Places, and the index from each place to the bindings that read it.

/// Somewhere that a location reads, and that code can destroy.
///
/// Distinct places never overlap. Give all views of a register one number, and clobber every slot
/// that a store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A machine register.
    Register(u32),
    /// A local of a virtual machine.
    Local(u32),
    /// A global of a virtual machine.
    Global(u32),
    /// A spill slot, or another object in the frame.
    Slot(u32),
    /// A slot of the operand stack, counted from the bottom.
    Stack(u32),
    /// The frame's existence: read by whatever is found from the frame base, and clobbered by the
    /// epilogue.
    Frame,
}

/// For each place, the bindings that have read it since it was last destroyed.
///
/// A binding that ends in another way stays listed, since ending it again does nothing.
#[derive(Debug, Default)]
pub(crate) struct Readers {
    /// A table for each sort of place.
    tables: [Vec<List>; 6],
    /// The cells of all lists: a binding, and the rest of its list.
    cells: Vec<(u32, List)>,
}

/// The first cell of a linked list.
type List = Option<u32>;

/// The table of the operand stack.
const STACK: usize = 4;

impl Readers {
    #[inline]
    pub(crate) fn add(&mut self, place: Place, binding: u32) {
        let cell = self.cells.len() as u32;
        let (table, number) = self.table(place);
        let rest = entry(table, number).replace(cell);
        self.cells.push((binding, rest));
    }

    /// Visits and forgets the readers of `place`.
    pub(crate) fn drain(&mut self, place: Place, mut visit: impl FnMut(u32)) {
        let (table, number) = self.table(place);
        let mut list = table.get_mut(number as usize).and_then(Option::take);
        while let Some(cell) = list {
            let (binding, rest) = self.cells[cell as usize];
            visit(binding);
            list = rest;
        }
    }

    /// Visits and forgets the readers of every stack slot at `depth` or above.
    pub(crate) fn drain_stack(&mut self, depth: u32, mut visit: impl FnMut(u32)) {
        for slot in depth..self.tables[STACK].len() as u32 {
            self.drain(Place::Stack(slot), &mut visit);
        }
        self.tables[STACK].truncate(depth as usize);
    }

    /// The table of a place, and its number there.
    #[inline]
    fn table(&mut self, place: Place) -> (&mut Vec<List>, u32) {
        let (table, number) = match place {
            Place::Register(number) => (0, number),
            Place::Local(number) => (1, number),
            Place::Global(number) => (2, number),
            Place::Slot(number) => (3, number),
            Place::Stack(number) => (STACK, number),
            Place::Frame => (5, 0),
        };
        (&mut self.tables[table], number)
    }
}

/// An entry of a table that grows on demand.
pub(crate) fn entry<T: Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    let index = index as usize;
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
