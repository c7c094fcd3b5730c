//! Packets (2.2.3), and TLS around them or inside them.

use crate::error::{Error, Result};
use rustls::{ServerConfig, ServerConnection};
use std::{
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    sync::Arc,
};

pub const SQL_BATCH: u8 = 1;
pub const RPC: u8 = 3;
const RESPONSE: u8 = 4;
pub const ATTENTION: u8 = 6;
pub const BULK_LOAD: u8 = 7;
pub const LOGIN: u8 = 16;
pub const PRELOGIN: u8 = 18;

const HEADER: usize = 8;
const TLS_HANDSHAKE: u8 = 22;

#[derive(Clone, Copy)]
pub struct Header {
    pub kind: u8,
    is_last: bool,
}

pub struct Packets {
    socket: Socket,
    tls: Option<ServerConnection>,
    /// The most bytes in a packet, with its header.
    pub size: usize,
}

/// TLS reads 4 KB at a time, which would be many system calls with no buffer.
struct Socket(BufReader<TcpStream>);

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Packets {
    pub fn new(socket: TcpStream) -> Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self {
            socket: Socket(BufReader::with_capacity(1 << 18, socket)),
            tls: None,
            size: 4096,
        })
    }

    /// Whether the client opens with TLS, as in TDS 8.0.
    pub fn opens_with_tls(&mut self) -> Result<bool> {
        let mut first = [0];
        self.socket.0.get_ref().peek(&mut first)?;
        Ok(first == [TLS_HANDSHAKE])
    }

    pub fn start_tls(&mut self, config: Arc<ServerConfig>) -> Result<()> {
        Ok(self.tls = Some(ServerConnection::new(config).map_err(io::Error::other)?))
    }

    /// Before TDS 8.0, the handshake travels inside PRELOGIN packets.
    pub fn start_tls_in_prelogin(&mut self, config: Arc<ServerConfig>) -> Result<()> {
        let mut tls = ServerConnection::new(config).map_err(io::Error::other)?;
        while tls.is_handshaking() {
            let received = self.read_message(PRELOGIN)?;
            let mut unread = &received[..];
            while !unread.is_empty() {
                tls.read_tls(&mut unread)?;
                tls.process_new_packets().map_err(io::Error::other)?;
            }
            let mut reply = Vec::new();
            while tls.wants_write() {
                tls.write_tls(&mut reply)?;
            }
            self.send_as(PRELOGIN, &reply)?;
        }
        Ok(self.tls = Some(tls))
    }

    pub fn stop_tls(&mut self) {
        self.tls = None;
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read_exact(buffer),
            None => self.socket.read_exact(buffer),
        }
    }

    /// Adds a packet's data to `message`. A malformed packet ends the connection.
    pub fn read_packet(&mut self, message: &mut Vec<u8>) -> Result<Header> {
        let mut header = [0; HEADER];
        self.read_exact(&mut header)?;
        let length = usize::from(u16::from_be_bytes([header[2], header[3]]));
        let (kind, is_last) = (header[0], header[1] & 1 == 1);
        // Only a message's last packet may be shorter than the agreed size (2.2.3.1.3).
        if length < HEADER || length > self.size || (!is_last && length < self.size) {
            eprintln!("tds-server: a packet has {length} bytes, where {} were agreed", self.size);
            return Err(Error::Cut);
        }
        let start = message.len();
        message.resize(start + length - HEADER, 0);
        self.read_exact(&mut message[start..])?;
        Ok(Header { kind, is_last })
    }

    pub fn read_rest(&mut self, mut header: Header, message: &mut Vec<u8>) -> Result<()> {
        let kind = header.kind;
        while !header.is_last {
            header = self.read_packet(message)?;
            if header.kind != kind {
                return Err(Error::Cut);
            }
        }
        Ok(())
    }

    /// Lets `consume` take from `unread` after each packet. It gives the size of the whole message.
    pub fn stream_rest(
        &mut self,
        mut header: Header,
        unread: &mut Vec<u8>,
        mut consume: impl FnMut(&mut Vec<u8>),
    ) -> Result<usize> {
        let mut size = unread.len();
        consume(unread);
        while !header.is_last {
            let before = unread.len();
            header = self.read_packet(unread)?;
            size += unread.len() - before;
            consume(unread);
        }
        Ok(size)
    }

    pub fn read_message(&mut self, kind: u8) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        let header = self.read_packet(&mut message)?;
        self.read_rest(header, &mut message)?;
        if header.kind == kind { Ok(message) } else { Err(Error::Cut) }
    }

    pub fn pass_message_to(&mut self, other: &mut Self) -> Result<()> {
        let mut message = Vec::new();
        let header = self.read_packet(&mut message)?;
        self.read_rest(header, &mut message)?;
        other.send_as(header.kind, &message)
    }

    pub fn send(&mut self, message: &[u8]) -> Result<()> {
        self.send_as(RESPONSE, message)
    }

    fn send_as(&mut self, kind: u8, message: &[u8]) -> Result<()> {
        let chunks = message.chunks(self.size - HEADER);
        let (count, mut bytes) = (chunks.len(), Vec::new());
        for (chunk, number) in chunks.zip(1..) {
            let [high, low] = ((chunk.len() + HEADER) as u16).to_be_bytes();
            bytes.extend([kind, u8::from(number == count), high, low, 0, 0, number as u8, 0]);
            bytes.extend(chunk);
        }
        Ok(match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(tls, &mut self.socket);
                stream.write_all(&bytes).and_then(|()| stream.flush())?
            }
            None => self.socket.write_all(&bytes)?,
        })
    }
}
