//! Who can reach the server, and what it says when a client or the disk lets it down.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use anyhow::{Context, Result, ensure};
use testkit::{Command, Output, fixture, require_in_order};

use super::{Client, PATIENCE, framed, module, with_server};

fn require_failure(output: &Output, words: &[&str]) -> Result<()> {
    ensure!(output.status.code() == Some(1), "{output:?}");
    require_in_order(&output.stderr, words)
}

#[test]
fn the_default_address_is_on_loopback() -> Result<()> {
    let (build, module) = module("loopback", "traps.c", &[])?;
    let log = build.dir().join("log");
    let serve = Command::varloc_debug("serve")?.arg(module).args(["--", "exit"]);
    let serve = serve.under(["sh", "-c", "exec \"$@\" 2> log", "sh"]);
    let serve = serve.dir(build.dir()).timeout(PATIENCE);
    let address = || {
        let text = fs::read_to_string(&log).ok()?;
        Some(text.split_once("connect://")?.1.split_once('\'')?.0.to_owned())
    };
    let mut server = serve.spawn()?;
    server.wait_until(|| address().is_some())?;
    let address = address().context("the server named no address")?;
    ensure!(address.starts_with("127.0.0.1:"), "{address}");
    let mut client = TcpStream::connect(address)?;
    client.write_all(&framed(b"c"))?;
    assert_eq!(server.wait()?.status.code(), Some(7));
    Ok(())
}

#[test]
fn sockets_are_private_whatever_the_umask() -> Result<()> {
    let (build, module) = module("private", "traps.c", &[])?;
    let temporary = tempfile::tempdir()?;
    let serve =
        build.serve(&module, &["shell stat -c %A $TMPDIR/varloc-* $TMPDIR/varloc-*/socket"])?;
    let serve = serve.env("TMPDIR", temporary.path());
    let modes = build.step(&serve.under(["sh", "-c", "umask 0; exec \"$@\"", "sh"]))?;
    require_in_order(&modes, &["drwx------", "srw-------"])?;
    for entry in fs::read_dir(&temporary)? {
        ensure!(entry?.file_name() == "lldb", "the server left something behind");
    }
    Ok(())
}

#[test]
fn a_dead_servers_socket_is_replaced_but_no_other_file() -> Result<()> {
    let (_, module) = module("stale", "traps.c", &[])?;
    let folder = tempfile::tempdir()?;
    let [file, socket] = ["file", "socket"].map(|name| folder.path().join(name));
    let serve = Command::varloc_debug("serve")?.arg(module).arg("--listen").timeout(PATIENCE);
    fs::write(&file, "kept")?;
    let live = UnixListener::bind(&socket)?;
    for taken in [&file, &socket] {
        require_failure(&serve.clone().arg(taken).output()?, &["can't listen on", "in use"])?;
    }
    assert_eq!(fs::read_to_string(file)?, "kept");

    drop(live);
    let serve = serve.arg(&socket).args(["--", "exit"]);
    let mut server = serve.spawn()?;
    let is_ours = || fs::metadata(&socket).is_ok_and(|it| it.permissions().mode() & 0o777 == 0o600);
    server.wait_until(|| is_ours() && UnixStream::connect(&socket).is_ok())?;
    assert_eq!(Client::connect(&socket)?.ask("c")?, "W07");
    Ok(())
}

#[test]
fn a_silent_client_keeps_no_other_waiting() -> Result<()> {
    let output = with_server("silent", "exit", |socket| {
        let _silent = UnixStream::connect(socket)?;
        ensure!(Client::connect(socket)?.ask("c")? == "W07");
        Ok(())
    })?;
    assert_eq!(output.status.code(), Some(7));
    Ok(())
}

#[test]
fn a_bad_packet_ends_a_program_that_has_moved() -> Result<()> {
    for (test, step, packet) in [("checksum", "s", &b"$m0,4#00"[..]), ("running", "c", b"\xff\0")] {
        let output = with_server(test, "spin", |socket| {
            let mut client = Client::connect(socket)?;
            client.send(&[&framed(step.as_bytes()), packet].concat())?;
            // The server hangs up.
            client.0.read_to_end(&mut Vec::new())?;
            Ok(())
        })?;
        require_failure(&output, &["error:", "not the GDB remote protocol"])?;
    }
    Ok(())
}

#[test]
fn a_client_that_vanishes_in_mid_reply_ends_the_program() -> Result<()> {
    let output = with_server("vanished", "spin", |socket| {
        let mut client = Client::connect(socket)?;
        client.ask("s")?;
        // Far more than the socket holds.
        client.send(&framed(b"m4000000000000000,f000").repeat(100))?;
        client.reply().map(drop)
    })?;
    require_failure(&output, &["error:", "the debugger disconnected"])
}

#[test]
fn a_full_disk_ends_in_a_message() -> Result<()> {
    let (build, module) = module("full", "session.c", &[])?;
    let redirected = |how: &str, command: Command| {
        let line = format!("exec \"$@\" {how}");
        build.try_step(&command.under(["sh", "-c", &line, "sh"]).timeout(PATIENCE))
    };
    let tool = |name| anyhow::Ok(Command::varloc_debug(name)?.arg(&module));
    const FULL: &str = "No space left on device";

    let lost = ["error:", "can't write the program's output", FULL];
    require_failure(&redirected("> /dev/full", tool("run")?)?, &lost)?;
    let served = redirected("> /dev/full", build.serve(&module, &["continue"])?)?;
    require_in_order(&served.stderr, &lost)?;
    let watch = tool("watch")?.args(["--break", "add"]);
    require_failure(&redirected("> /dev/full", watch)?, &["error:", FULL])?;
    // Now nothing can be said, but a panic would have another status.
    require_failure(&redirected("> /dev/full 2>&1", tool("run")?)?, &[])?;

    // Not even root can make a folder inside a file.
    let background = tool("serve")?.arg("--background").arg(build.dir().join("connect.lldb"));
    let check = Command::varloc_debug("check")?.arg(fixture("serve/session.c"));
    for command in [build.serve(&module, &[])?, background, check] {
        let output = redirected("", command.env("TMPDIR", &module))?;
        require_failure(&output, &["error: can't make a folder in", "TMPDIR"])?;
    }
    Ok(())
}
