//! One line on standard error that says what is going on, if that is a terminal.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

pub(super) struct Progress {
    last_shown: Option<Instant>,
}

impl Progress {
    pub(super) fn new() -> Progress {
        Progress { last_shown: io::stderr().is_terminal().then(Instant::now) }
    }

    pub(super) fn show(&mut self, text: &str) {
        if let Some(last_shown) = &mut self.last_shown {
            *last_shown = Instant::now();
            _ = write!(io::stderr(), "\r\x1b[K{text}");
        }
    }

    /// Shows a text, unless the last one is still new.
    pub(super) fn update(&mut self, text: impl FnOnce() -> String) {
        if self.last_shown.is_some_and(|last| last.elapsed() > Duration::from_millis(200)) {
            self.show(&text());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
