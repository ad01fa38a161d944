//! The socket that debuggers connect to, one at a time.

use std::io::{self, BufWriter, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{self, PathBuf};
use std::str::FromStr;
use std::sync::mpsc::{SendError, Sender};
use std::{fmt, fs, thread};

use anyhow::{Context, Result};

use super::Event;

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
pub struct Listener(Address);

impl Listener {
    /// Listens on a thread of its own, which tells `events` what each client does.
    pub fn bind(address: &Address, events: Sender<Event>) -> Result<Listener> {
        Listener::try_bind(address, events).with_context(|| format!("can't listen on {address}"))
    }

    fn try_bind(address: &Address, events: Sender<Event>) -> io::Result<Listener> {
        match address {
            Address::Tcp(address) => {
                let listener = TcpListener::bind(address)?;
                let address = listener.local_addr()?;
                if !address.ip().is_loopback() {
                    eprintln!("warning: anyone who can reach {address} can control the program");
                }
                thread::spawn(move || relay(listener.incoming(), &events));
                Ok(Listener(Address::Tcp(address)))
            }
            Address::Unix(path) => {
                let (listener, path) = (UnixListener::bind(path)?, path::absolute(path)?);
                thread::spawn(move || relay(listener.incoming(), &events));
                Ok(Listener(Address::Unix(path)))
            }
        }
    }

    /// The command that connects lldb.
    pub fn lldb_command(&self) -> String {
        let url = match &self.0 {
            Address::Tcp(address) => format!("connect://{address}"),
            Address::Unix(path) => format!("unix-connect://{}", path.display()),
        };
        let needs_quotes = url.contains([' ', '\'', '"', '\\', '`']);
        let url = if needs_quotes { format!("{url:?}") } else { url };
        format!("process connect --plugin wasm {url}")
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.0 {
            // Someone may have removed it already.
            let _ = fs::remove_file(path);
        }
    }
}

/// A connection of either kind.
trait Stream: Read + Write + Send {
    /// A second handle, for replies.
    fn writer(&self) -> io::Result<Box<dyn Stream>>;
    fn close(&self) -> io::Result<()>;
}

impl Stream for TcpStream {
    fn writer(&self) -> io::Result<Box<dyn Stream>> {
        // Each reply is small, and is waited for.
        self.set_nodelay(true)?;
        Ok(Box::new(self.try_clone()?))
    }

    fn close(&self) -> io::Result<()> {
        self.shutdown(Shutdown::Both)
    }
}

impl Stream for UnixStream {
    fn writer(&self) -> io::Result<Box<dyn Stream>> {
        Ok(Box::new(self.try_clone()?))
    }

    fn close(&self) -> io::Result<()> {
        self.shutdown(Shutdown::Both)
    }
}

/// Goes on until nobody takes the events.
fn relay<S: Stream>(
    clients: impl Iterator<Item = io::Result<S>>,
    events: &Sender<Event>,
) -> Result<(), SendError<Event>> {
    for mut stream in clients.flatten() {
        let Ok(writer) = stream.writer() else { continue };
        events.send(Event::Connected(Client(BufWriter::new(writer))))?;
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = stream.read(&mut buffer) {
            events.send(Event::Received(buffer[..length].to_vec()))?;
        }
        events.send(Event::Disconnected)?;
    }
    Ok(())
}

/// The way to a connected debugger. Dropping it hangs up.
pub struct Client(BufWriter<Box<dyn Stream>>);

impl Client {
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
        let _ = self.0.flush().and_then(|()| self.0.get_ref().close());
    }
}
