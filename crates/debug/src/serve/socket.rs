//! The socket that debuggers connect to, one at a time.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use anyhow::{Context, Result};
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};
use tempfile::TempDir;

use super::{Event, lldb};
use crate::messages::say;
use crate::scratch;

/// How long a client may leave a reply unread, or a probe unanswered.
const PATIENCE: Duration = Duration::from_secs(20);
const BACKLOG: i32 = 128;

/// Where to listen.
#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    pub const ANY_LOOPBACK_PORT: Address = Address::loopback(0);

    const fn loopback(port: u16) -> Address {
        Address::Tcp(SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port))
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Address, Self::Err> {
        let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
        if let Ok(port) = port.parse() {
            Ok(Address::loopback(port))
        } else if let Ok(address) = text.parse() {
            Ok(Address::Tcp(address))
        } else if text.contains('/') {
            Ok(Address::Unix(text.into()))
        } else {
            Err("expected PORT, IP:PORT, or a path with a `/` in it, such as ./debug.sock")
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(address) => address.fmt(f),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

/// A bound address. A Unix socket's file goes when this is dropped.
pub struct Listener {
    address: Address,
    /// The socket's folder, if that is ours to delete.
    folder: Option<TempDir>,
}

impl Listener {
    /// Listens on a thread of its own, which tells `events` what each client does.
    pub fn bind(address: &Address, events: Sender<Event>) -> Result<Listener> {
        let bound = match address {
            Address::Tcp(address) => listen_on_port(*address),
            Address::Unix(path) => listen_on_path(path),
        };
        let (socket, address) = bound.with_context(|| format!("can't listen on {address}"))?;
        thread::spawn(move || accept(&socket, events));
        Ok(Listener { address, folder: None })
    }

    /// Listens where only this user can connect. Any user of this machine can reach a port.
    pub fn private(events: Sender<Event>) -> Result<Listener> {
        let folder = scratch::folder()?;
        let mut listener = Listener::bind(&Address::Unix(folder.path().join("socket")), events)?;
        listener.folder = Some(folder);
        Ok(listener)
    }

    /// The command that connects lldb.
    pub fn lldb_command(&self) -> Result<String> {
        let url = match &self.address {
            Address::Tcp(address) => format!("connect://{address}"),
            Address::Unix(path) => format!("unix-connect://{}", path.display()),
        };
        let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || "-./:_".contains(c));
        let url = if is_plain { url } else { lldb::quoted(url.as_ref())? };
        Ok(format!("process connect --plugin wasm {url}"))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address {
            // Someone may have removed it already.
            let _ = fs::remove_file(path);
        }
    }
}

fn listen_on_port(address: SocketAddr) -> io::Result<(Socket, Address)> {
    let socket = TcpListener::bind(address)?;
    let address = socket.local_addr()?;
    if !address.ip().is_loopback() {
        say!("warning: anyone who can reach {address} can control the program");
    }
    // Each connection inherits these. A reply is small, and is waited for. A client whose machine
    // has gone sends no word of that.
    let socket = Socket::from(socket);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE).with_interval(PATIENCE))?;
    Ok((socket, Address::Tcp(address)))
}

fn listen_on_path(path: &Path) -> io::Result<(Socket, Address)> {
    // A server that a signal killed has left its socket behind.
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let is_refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(is_refused) {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    // Nobody can connect until it listens.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    socket.listen(BACKLOG)?;
    Ok((socket, Address::Unix(path::absolute(path)?)))
}

fn accept(listener: &Socket, events: Sender<Event>) {
    let events = Arc::new(Mutex::new(events));
    loop {
        let events = Arc::clone(&events);
        let relayed = listener.accept().and_then(|(client, _)| {
            thread::Builder::new().spawn(move || relay(client, &events).ok())
        });
        if relayed.is_err() {
            // We are out of descriptors or threads, until some client leaves.
            thread::sleep(Duration::from_millis(100));
        }
    }
}

/// Passes on what one client sends, once it has its turn. It asks for that by sending something,
/// so a silent one keeps nobody waiting.
fn relay(mut client: Socket, events: &Mutex<Sender<Event>>) -> Result<()> {
    let mut buffer = [0; 4096];
    let mut length = client.read(&mut buffer)?;
    if length == 0 {
        return Ok(());
    }
    client.set_write_timeout(Some(PATIENCE))?;
    let events = events.lock().unwrap_or_else(PoisonError::into_inner);
    let send = |event| events.send(event).ok().context("nobody is served");
    send(Event::Connected(Client(BufWriter::new(client.try_clone()?))))?;
    while length > 0 {
        send(Event::Received(buffer[..length].to_vec()))?;
        length = client.read(&mut buffer).unwrap_or(0);
    }
    send(Event::Disconnected)
}

/// The way to a connected debugger. Dropping it hangs up.
pub struct Client(BufWriter<Socket>);

impl Client {
    /// Has the debugger show some output. The protocol allows that only while the program runs.
    pub fn print(&mut self, output: &[u8]) -> io::Result<()> {
        let digits: String = output.iter().map(|byte| format!("{byte:02x}")).collect();
        self.send_packet(&format!("O{digits}"))
    }

    /// Sends a packet that gdbstub has no way to send. It must need no escapes.
    pub fn send_packet(&mut self, packet: &str) -> io::Result<()> {
        write!(self.0, "${packet}#{:02x}", packet.bytes().fold(0, u8::wrapping_add))?;
        self.0.flush()
    }
}

impl gdbstub::conn::Connection for Client {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.0.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The debugger may have gone first.
        let _ = self.0.flush();
        let _ = self.0.get_ref().shutdown(Shutdown::Both);
    }
}
