//! A client of V8's inspector protocol: JSON messages on a WebSocket.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

/// Something that V8 reports unasked.
pub struct Notification {
    pub method: String,
    pub params: Value,
}

/// The connection has ended, as it does when node does.
#[derive(Debug, thiserror::Error)]
#[error("node closed its inspector")]
pub struct Closed;

/// The side of the connection that asks. A thread of its own reads the other.
pub struct Inspector {
    socket: WebSocket<TcpStream>,
    replies: Receiver<Value>,
    last_id: u64,
}

impl Inspector {
    pub fn connect(url: &str) -> Result<(Inspector, Receiver<Notification>)> {
        let stream = open(url).context("can't reach node's inspector")?;
        // One message holds a whole module.
        let config = Some(WebSocketConfig::default().max_message_size(None).max_frame_size(None));
        let reader = WebSocket::from_raw_socket(Prompt(stream.try_clone()?), Role::Client, config);

        let (reply, replies) = mpsc::channel();
        let (notify, notifications) = mpsc::channel();
        thread::spawn(move || read(reader, &reply, &notify));
        let socket = WebSocket::from_raw_socket(stream, Role::Client, config);
        Ok((Inspector { socket, replies, last_id: 0 }, notifications))
    }

    /// Sends a request, and ignores its reply.
    pub fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method });
        request["params"] = params;
        // If the connection has ended, the reading thread finds out too.
        let _ = self.socket.send(Message::text(request.to_string()));
    }

    /// Sends a request, and waits for its result. Only a paused node is sure to answer.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(method, params);
        let mut reply = self.replies.iter().find(|it| it["id"] == self.last_id).ok_or(Closed)?;
        if let Some(message) = reply["error"]["message"].as_str() {
            bail!("node refused {method}: {message}");
        }
        Ok(reply["result"].take())
    }

    /// Hangs up, which node waits for before it exits.
    pub fn close(&self) {
        // node may have gone first.
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
    }
}

/// Connects, and switches from HTTP to WebSocket.
fn open(url: &str) -> Result<TcpStream> {
    let request = url.into_client_request()?;
    let stream =
        TcpStream::connect(request.uri().authority().context("it has no address")?.as_str())?;
    stream.set_nodelay(true)?;
    // node says no more until it is asked, so nothing is left in this socket's buffer.
    tungstenite::client(request, &stream).map_err(|error| anyhow!("{error}"))?;
    Ok(stream)
}

/// Goes on until the connection ends, or nobody takes the messages.
fn read(mut socket: WebSocket<Prompt>, reply: &Sender<Value>, notify: &Sender<Notification>) {
    while let Ok(message) = socket.read() {
        let text = without_surrogates(&message.into_data());
        let Ok(mut message) = serde_json::from_slice::<Value>(&text) else { continue };
        let is_taken = match message["method"].as_str().map(str::to_owned) {
            Some(method) => {
                notify.send(Notification { method, params: message["params"].take() }).is_ok()
            }
            None => reply.send(message).is_ok(),
        };
        if !is_taken {
            return;
        }
    }
}

/// Replaces each escaped surrogate. A JavaScript string may hold half a pair, which Rust's can't.
fn without_surrogates(json: &[u8]) -> Vec<u8> {
    let mut json = json.to_vec();
    let mut rest = &mut json[..];
    while let Some(backslash) = rest.iter().position(|&byte| byte == b'\\') {
        if let [b'u', digits @ ..] = &mut rest[backslash + 1..]
            && let [b'd' | b'D', b'8'..=b'f', _, _, ..] = digits
        {
            digits[..4].copy_from_slice(b"fffd");
        }
        rest = rest.get_mut(backslash + 2..).unwrap_or_default();
    }
    json
}

/// A stream that acknowledges what it reads at once. node holds back each small message until the
/// one before is acknowledged, which Linux would put off for 40 ms at every step.
struct Prompt(TcpStream);

impl Read for Prompt {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        #[cfg(target_os = "linux")]
        std::os::linux::net::TcpStreamExt::set_quickack(&self.0, true)?;
        Ok(length)
    }
}

impl Write for Prompt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
