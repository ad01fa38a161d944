//! Turns a function's events into the address ranges of its variables.
