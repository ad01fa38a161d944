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
    registers: Vec<List>,
    locals: Vec<List>,
    globals: Vec<List>,
    slots: Vec<List>,
    stack: Vec<List>,
    frame: List,
    /// The cells of all lists: a binding, and the rest of its list.
    cells: Vec<(u32, List)>,
}

/// The first cell of a linked list.
type List = Option<u32>;

impl Readers {
    pub(crate) fn add(&mut self, place: Place, binding: u32) {
        let cell = self.cells.len() as u32;
        let rest = self.list(place).replace(cell);
        self.cells.push((binding, rest));
    }

    /// Visits and forgets the readers of `place`.
    pub(crate) fn drain(&mut self, place: Place, mut visit: impl FnMut(u32)) {
        let mut list = self.list(place).take();
        while let Some(cell) = list {
            let (binding, rest) = self.cells[cell as usize];
            visit(binding);
            list = rest;
        }
    }

    /// Visits and forgets the readers of every stack slot at `depth` or above.
    pub(crate) fn drain_stack(&mut self, depth: u32, mut visit: impl FnMut(u32)) {
        for slot in depth..self.stack.len() as u32 {
            self.drain(Place::Stack(slot), &mut visit);
        }
        self.stack.truncate(depth as usize);
    }

    fn list(&mut self, place: Place) -> &mut List {
        match place {
            Place::Register(number) => entry(&mut self.registers, number),
            Place::Local(number) => entry(&mut self.locals, number),
            Place::Global(number) => entry(&mut self.globals, number),
            Place::Slot(number) => entry(&mut self.slots, number),
            Place::Stack(number) => entry(&mut self.stack, number),
            Place::Frame => &mut self.frame,
        }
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
