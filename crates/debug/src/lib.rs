//! Runs finished programs and reads their DWARF.
