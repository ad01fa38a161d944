//! What we tell the user, on standard error.

/// Prints a line there. `eprintln!` would panic if the disk is full, or the terminal has gone.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

pub(crate) use say;
