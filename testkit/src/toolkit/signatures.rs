//! Tells gdb which bits of a return address are its signature.
//!
//! gdb needs that to unwind through a signed frame, and Linux gives it as two registers. The stub
//! of qemu 7 lacks them, so a relay between the two answers for those.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::thread;
use std::time::Duration;

/// The bits that addresses of 48 bits leave free, below the byte for tags.
const MASK: u64 = 0x007f << 48;
/// The numbers of the two registers. They follow all of qemu's own.
const REGISTERS: [u32; 2] = [0x1000, 0x1001];

/// The usual registers and those two, for `set tdesc filename`.
pub(super) fn target_description() -> String {
    let register = |name: &str, bits: u32, more: &str| {
        format!(r#"<reg name="{name}" bitsize="{bits}" {more}/>"#)
    };
    let mut core: String = (0..31).map(|n| register(&format!("x{n}"), 64, "")).collect();
    core += &register("sp", 64, r#"type="data_ptr""#);
    core += &register("pc", 64, r#"type="code_ptr""#);
    core += &register("cpsr", 32, "");
    let mut fpu: String =
        (0..32).map(|n| register(&format!("v{n}"), 128, r#"type="uint128""#)).collect();
    fpu.extend(["fpsr", "fpcr"].map(|name| register(name, 32, "")));
    let masks = ["pauth_dmask", "pauth_cmask"].into_iter().zip(REGISTERS);
    let pauth: String =
        masks.map(|(name, n)| register(name, 64, &format!(r#"regnum="{n}""#))).collect();
    let features = [("core", core), ("fpu", fpu), ("pauth", pauth)].map(|(name, registers)| {
        format!(r#"<feature name="org.gnu.gdb.aarch64.{name}">{registers}</feature>"#)
    });
    format!("<target><architecture>aarch64</architecture>{}</target>", features.concat())
}

/// Listens at `socket`, and passes one gdb's packets on to qemu's `stub`.
pub(super) fn relay(socket: &Path, stub: &Path) -> io::Result<()> {
    let (listener, qemu) = (UnixListener::bind(socket)?, connect(stub)?);
    // A failure here ends the connection, which gdb reports.
    thread::spawn(move || {
        let (gdb, _) = listener.accept()?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &qemu, &mut &gdb).and(gdb.shutdown(Shutdown::Both)));
            pass_on(&gdb, &qemu).and(qemu.shutdown(Shutdown::Both))
        })
    });
    Ok(())
}

fn pass_on(mut gdb: &UnixStream, mut qemu: &UnixStream) -> io::Result<()> {
    let (mut requests, mut packet) = (BufReader::new(gdb), Vec::new());
    let mask = format!("{:016x}", MASK.swap_bytes());
    let answer = format!("+${mask}#{:02x}", mask.bytes().fold(0, u8::wrapping_add));
    // A packet is `$TEXT#CHECKSUM`, after the `+` that acknowledges the last answer.
    while requests.read_until(b'#', &mut packet)? > 0 {
        requests.by_ref().take(2).read_to_end(&mut packet)?;
        let text = String::from_utf8_lossy(&packet);
        match REGISTERS.iter().any(|number| text.contains(&format!("$p{number:x}#"))) {
            true => gdb.write_all(answer.as_bytes())?,
            false => qemu.write_all(&packet)?,
        }
        packet.clear();
    }
    Ok(())
}

/// qemu makes its socket a moment before it listens there.
fn connect(stub: &Path) -> io::Result<UnixStream> {
    for _ in 0..100 {
        match UnixStream::connect(stub) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
    UnixStream::connect(stub)
}
