//! A server and a client that cost as little as they can, so that a proxy's share shows.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

const TOOLS: &str = r#"{"tools":[{"name":"search","inputSchema":{"type":"object","required":["query"],"properties":{"query":{"type":"string","maxLength":200},"limit":{"type":"integer","minimum":1,"maximum":100},"sort":{"enum":["new","top"]},"filters":{"type":"array","items":{"type":"object","properties":{"field":{"type":"string"},"since":{"type":"string","format":"date"}}}}}}}]}"#;
const RESULT: &str = r#"{"content":[{"type":"text","text":"found"}]}"#;
const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

/// Reads a head, and gives the length of the body unless it comes in chunks.
fn read_head(input: &mut impl BufRead, line: &mut String) -> io::Result<Option<usize>> {
    let mut length = None;
    while line != "\r\n" {
        line.clear();
        if input.read_line(line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if line.get(..15).is_some_and(|name| name.eq_ignore_ascii_case("content-length:")) {
            length = line[15..].trim().parse().ok();
        }
    }
    line.clear();
    Ok(length)
}

/// Answers at once: as an event stream if the call says `streamed`. The method `idle` gets a stream that stays
/// open, and `flood` one that never stops.
fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let (mut input, mut body) = (BufReader::new(stream), String::new());
    loop {
        body.clear();
        let length = read_head(&mut input, &mut body)?.unwrap_or(0);
        input.by_ref().take(length as u64).read_to_string(&mut body)?;
        let mut members = body.split(',').skip(1);
        let (id, method) =
            members.next().zip(members.next()).expect("the id and the method come first");
        let result = if method.contains("tools/list") { TOOLS } else { RESULT };
        let message = format!(r#"{{"jsonrpc":"2.0",{id},"result":{result}}}"#);
        let response = if method.contains("idle") || method.contains("flood") {
            STREAM_HEAD.into()
        } else if members.take(3).any(|member| member.contains("streamed")) {
            format!(
                "{STREAM_HEAD}{}0\r\n\r\n",
                chunk(&format!("event: message\ndata: {message}\n\n"))
            )
        } else {
            format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{message}",
                message.len()
            )
        };
        stream.write_all(response.as_bytes())?;
        if method.contains("flood") {
            let note = format!(
                r#"{{"jsonrpc":"2.0","method":"note","params":{{"text":"{}"}}}}"#,
                "x".repeat(1000)
            );
            let event = chunk(&format!("data: {note}\n\n"));
            std::iter::repeat(()).try_for_each(|()| stream.write_all(event.as_bytes()))?;
        }
    }
}

/// Gives the server's port.
pub fn serve() -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || stream.set_nodelay(true).and_then(|()| answer(&stream)));
        }
    });
    Ok(port)
}

/// A request in revision 2026-07-28.
pub fn request(token: &str, method: &str, arguments: &str) -> String {
    let meta = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
    let body = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{"name":"search","arguments":{arguments},"_meta":{meta}}}}}"#
    );
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-protocol-version: 2026-07-28\r\nmcp-method: {method}\r\n\
         mcp-name: search\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub struct Client(BufReader<TcpStream>, String);

impl Client {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream), String::new())
    }

    /// Reads only the head of the response.
    pub fn start(&mut self, request: &str) -> Option<usize> {
        self.1.clear();
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        read_head(&mut self.0, &mut self.1).unwrap()
    }

    pub fn call(&mut self, request: &str) {
        match self.start(request) {
            Some(length) => {
                self.0.by_ref().take(length as u64).read_to_string(&mut self.1).unwrap();
            }
            None => {
                while !self.1.ends_with("\n0\r\n\r\n") && self.0.read_line(&mut self.1).unwrap() > 0
                {
                }
            }
        }
        assert!(self.1.contains(RESULT), "{}", self.1);
    }
}
