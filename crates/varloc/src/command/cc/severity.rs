//! What a job's `-W` flags make of a warning that clang's back end would give.

use super::job::Job;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Ignored,
    Warning,
    Error,
}

impl Severity {
    /// For a warning of this `group`, which is on by default.
    pub fn of(group: &str, job: &Job) -> Self {
        let (mut is_on, mut is_error, mut are_all_errors) = (true, None, false);
        for word in job.arguments().iter().filter_map(|word| word.to_str()) {
            match word.strip_suffix(group).unwrap_or(word) {
                "-Werror" => are_all_errors = true,
                "-Wno-error" => are_all_errors = false,
                "-W" if word != "-W" => is_on = true,
                "-Wno-" | "-Wno-everything" => (is_on, is_error) = (false, None),
                "-Werror=" => (is_on, is_error) = (true, Some(true)),
                "-Wno-error=" => is_error = Some(false),
                _ => {}
            }
        }
        match (is_on && !job.has("-w"), is_error.unwrap_or(are_all_errors)) {
            (false, _) => Severity::Ignored,
            (true, false) => Severity::Warning,
            (true, true) => Severity::Error,
        }
    }
}

/// Leaves on only the back end's warnings, for a job whose front end has shown its own already.
pub fn silence_front_end(job: &mut Job) {
    let groups = ["attribute-warning", "frame-larger-than", "inline-asm"];
    let severities = groups.map(|group| (group, Severity::of(group, job)));
    job.push("-Wno-everything");
    job.push("-Wno-error");
    for (group, severity) in severities {
        match severity {
            Severity::Ignored => {}
            Severity::Warning => job.push(format!("-W{group}")),
            Severity::Error => job.push(format!("-Werror={group}")),
        }
    }
}
