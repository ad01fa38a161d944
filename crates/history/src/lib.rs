//! Turns a function's events into the address ranges of its variables.
//!
//! A back end walks its finished code once, and tells a [`Calculator`] where each variable is
//! assigned and what each instruction destroys. It never says where a range ends: the calculator
//! works that out, as LLVM's `DbgEntityHistoryCalculator` does.
//!
//! ```
//! use varloc_history::{Calculator, Place};
//!
//! const COUNT: u32 = 0;
//! let mut calculator = Calculator::new();
//! calculator.assign(4, COUNT, None, "in x19", [Place::Register(19)]);
//! calculator.clobber(8, Place::Register(0));
//! calculator.clobber(20, Place::Register(19));
//! let histories = calculator.finish(32)?;
//!
//! let ranges: Vec<_> = histories.variable(COUNT).collect();
//! assert_eq!(ranges.len(), 1);
//! assert_eq!(ranges[0].addresses, 4..20);
//! assert_eq!(ranges[0].pieces[0].location, "in x19");
//! # Ok::<(), varloc_history::OutOfOrder>(())
//! ```
//!
//! # The model
//!
//! The *state* is a set of bindings. A binding gives a [`Fragment`] of a variable, or all of it, a
//! location that reads some [`Place`]s. No two bindings of one variable overlap. The state starts
//! empty, and events change it:
//!
//! | Event | Removes | Adds |
//! |---|---|---|
//! | [`assign`](Calculator::assign) | the bindings that overlap the fragment | one binding |
//! | [`unassign`](Calculator::unassign) | the bindings that overlap the fragment | |
//! | [`clobber`](Calculator::clobber) | the bindings that read the place | |
//! | [`clobber_registers`](Calculator::clobber_registers) | those that read any of the registers | |
//! | [`pop`](Calculator::pop) | those that read a popped slot | |
//! | [`end_block`](Calculator::end_block) | every binding | |
//! | [`reopen`](Calculator::reopen) | | what the block's end removed, with exceptions |
//!
//! The state *at* an address is the state after all events at that address or before it. So an
//! instruction's effects are events at the address where it ends. A variable's history is the list
//! of longest runs of addresses at which its bindings are the same, and not empty.
//!
//! Each event takes amortised constant time for each place or exception that it names, plus a
//! search among its variable's fragments. Variables, labels and places are numbered densely from 0
//! by the caller: the calculator keeps tables as long as the largest number.

mod calculator;
mod histories;
mod place;

pub use calculator::{Calculator, OutOfOrder, Rule};
pub use histories::{Fragment, Histories, Piece, Span};
pub use place::Place;
