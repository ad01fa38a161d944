//! varloc as the wrapper through which cargo runs rustc.

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Context, Result};

use super::exports::Pending;
use super::invocation::Invocation;
use super::link::Link;
use super::units::{self, Crate};
use super::{SETTINGS, WRAPPER, flags, front_end};
use crate::command::backend::Settings;
use crate::command::{archive, files, process, say};

/// `program` is rustc, or else the workspace's wrapper, with rustc first among its `arguments`.
pub fn run(program: &OsStr, arguments: &[OsString], settings: &Settings) -> Result<()> {
    let invocation = Invocation::new(arguments)?;
    let wrapper = env::var_os(WRAPPER);
    let mut rustc = Command::new(wrapper.as_deref().unwrap_or(program));
    // The user's wrapper may be another varloc, which must not start itself.
    rustc.args(wrapper.and(Some(program))).args(arguments).env_remove(WRAPPER);
    if !invocation.generates_code() {
        return process::hand_over(&mut rustc);
    }
    let name = format!("crate `{}`", invocation.name());
    let exports = Pending::start(&invocation)?;
    let request = match flags::request(&invocation) {
        Ok(request) => request,
        Err(cause) => {
            settings.fall_back(&name, &cause, "rustc")?;
            // On our targets, the crate's dependencies may be ours, which have no bitcode for LTO.
            if invocation.target().is_ok() {
                rustc.args(["-Clto=off", "-Clinker-plugin-lto=no"]);
            }
            process::run(&mut rustc)?;
            return depend_on_settings(&invocation);
        }
    };

    let added = front_end::flags(&invocation, request.options.level, settings);
    rustc.args(&added);
    let link = invocation.links().then(|| Link::intercept(&invocation, &mut rustc)).transpose()?;
    let result = process::run(&mut rustc).and_then(|()| {
        let compiler =
            Crate::new(&invocation, request, settings, link.as_ref().map(Link::scratch))?;
        match replace_code(&invocation, &compiler, link.as_ref(), exports) {
            Ok(warnings) => warn(&name, &warnings),
            Err(cause) => settings.fall_back(&name, &cause, "rustc")?,
        }
        depend_on_settings(&invocation)
    });
    if added.contains(&front_end::BITCODE_FILES) && !invocation.lists("--emit", "llvm-bc") {
        units::remove_bitcode_files(&invocation);
    }
    result
}

/// Gives rustc's archives our objects, and returns the warnings on the crate's code.
fn replace_code(
    invocation: &Invocation,
    compiler: &Crate<'_>,
    link: Option<&Link>,
    mut exports: Option<Pending>,
) -> Result<Vec<String>> {
    let mut warnings = link.map(Link::outcome).transpose()?.unwrap_or_default();
    for path in invocation.archives() {
        let (old, cannot_write) = (files::read(&path)?, || files::cannot_write(&path));
        let code = compiler.compile(&archive::members(&old).with_context(cannot_write)?)?;
        files::write(&path, &archive::with_data(&old, &code.objects).with_context(cannot_write)?)?;
        exports.take().map_or(Ok(()), |file| file.finish(invocation, &code.exports))?;
        warnings = code.warnings;
    }
    Ok(warnings)
}

fn warn(name: &str, warnings: &[String]) {
    // Every dependency would repeat these.
    if env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
        warnings.iter().for_each(|warning| say(format_args!("warning: {name}: {warning}")));
    }
}

/// Adds [`SETTINGS`] to the list of what the crate was made from.
fn depend_on_settings(invocation: &Invocation) -> Result<()> {
    let path = invocation.output("", "d");
    if !path.exists() {
        return Ok(());
    }
    let line = format!("\n# env-dep:{SETTINGS}={}\n", env::var(SETTINGS)?);
    files::write(&path, &[files::read(&path)?, line.into_bytes()].concat())
}
