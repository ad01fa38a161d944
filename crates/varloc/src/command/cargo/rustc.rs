//! varloc as the wrapper through which cargo runs rustc.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::invocation::{Invocation, is_uncompiled};
use super::link::Link;
use super::{SETTINGS, flags, front_end};
use crate::command::backend::Settings;
use crate::command::backend::request::Request;
use crate::command::{archive, files, process, say};

pub fn run(program: &OsStr, arguments: &[OsString], settings: &Settings) -> Result<()> {
    let invocation = Invocation::new(arguments)?;
    let mut rustc = Command::new(program);
    rustc.args(arguments);
    if !invocation.generates_code() {
        return process::hand_over(&mut rustc);
    }
    let name = format!("crate `{}`", invocation.name());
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

    rustc.args(front_end::flags(&invocation, request.options.level, settings));
    let link = invocation.links().then(|| Link::intercept(&invocation, &mut rustc)).transpose()?;
    let result = process::run(&mut rustc)
        .and_then(|()| replace_code(&invocation, &name, request, link.as_ref(), settings));
    if !invocation.lists("--emit", "llvm-bc") {
        let _ = fs::remove_file(invocation.output("", "bc"));
    }
    result.and_then(|()| depend_on_settings(&invocation))
}

/// Finishes what rustc has made: gives its archives our object, and reports on the code.
fn replace_code(
    invocation: &Invocation,
    name: &str,
    request: Request,
    link: Option<&Link>,
    settings: &Settings,
) -> Result<()> {
    let ir = match invocation.ir() {
        // Asked to print something, rustc may stop there.
        Err(_) if invocation.value("--print").is_some() => return Ok(()),
        ir => ir?,
    };
    let linked = link.and_then(Link::object);
    let object = match linked.map_or_else(|| settings.compile(ir.as_bytes(), request), Ok) {
        Ok(object) => object,
        Err(cause) => return settings.fall_back(name, &cause, "rustc"),
    };
    // Every dependency would repeat these.
    if env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
        for warning in object.warnings {
            say(format_args!("warning: {name}: {warning}"));
        }
    }
    let suffix = ir.object_suffix()?;
    archives(invocation).try_for_each(|path| {
        let cannot_write = || files::cannot_write(&path);
        let new = archive::with_member(&files::read(&path)?, &suffix, &object.bytes);
        let mut new = new.with_context(cannot_write)?;
        // A static library has the allocator's shims too.
        for (member, ir) in archive::members(&new, is_uncompiled)? {
            let shims = settings.compile(&ir, flags::request(invocation)?)?;
            new = archive::with_member(&new, &member, &shims.bytes).with_context(cannot_write)?;
        }
        files::write(&path, &new)
    })
}

fn archives(invocation: &Invocation) -> impl Iterator<Item = PathBuf> {
    let rlib = (invocation.makes("lib") || invocation.makes("rlib")).then_some("rlib");
    let staticlib = invocation.makes("staticlib").then_some("a");
    rlib.into_iter().chain(staticlib).map(|extension| invocation.output("lib", extension))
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
