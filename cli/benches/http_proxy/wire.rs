//! A server and a client that cost as little as they can, so that a proxy's share shows.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

const TOOLS: &str = r#"{"tools":[{"name":"search","inputSchema":{"type":"object","required":["query"],"properties":{"query":{"type":"string","maxLength":200},"limit":{"type":"integer","minimum":1,"maximum":100},"sort":{"enum":["new","top"]},"like":{"type":"string"},"filters":{"type":"array","items":{"type":"object","properties":{"field":{"type":"string"},"since":{"type":"string","format":"date"}}}}}}}]}"#;
const RESULT_END: &str = r#"found"}]}"#;
const PROGRESS: &str = r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}"#;
const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const STREAM_END: &str = "0\r\n\r\n";
const BUFFER_BYTES: usize = 128 << 10;

/// The inside of a JSON string of 64 KB, with an escape in each line.
pub fn long_text() -> String {
    r"The invoice was sent on the first of the month, and is unpaid.\n".repeat(1000)
}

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

/// Answers at once, in the form that the words of the call's query name:
///
/// - `long`: with a result of 64 KB;
/// - `streamed`: as an event stream, in one write;
/// - `stepwise`: as one whose head, two progress events, result and end are each a write, as an SDK's are.
///
/// Events have ids, so in a session they can be resumed. The method `idle` gets a stream that stays open, and
/// `flood` one that never stops.
fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let (mut input, mut body) = (BufReader::with_capacity(BUFFER_BYTES, stream), String::new());
    let [short, long] = [String::new(), long_text()]
        .map(|text| format!(r#"{{"content":[{{"type":"text","text":"{text}{RESULT_END}"#));
    let mut events = 0;
    let mut event = |message: &str| {
        events += 1;
        chunk(&format!("event: message\nid: {events}\ndata: {message}\n\n"))
    };
    loop {
        body.clear();
        let length = read_head(&mut input, &mut body)?.unwrap_or(0);
        input.by_ref().take(length as u64).read_to_string(&mut body)?;
        let mut members = body.split(',').skip(1);
        let [id, method, _, query] = [(); 4].map(|()| members.next().unwrap_or_default());
        let result = if query.contains("long") { &long } else { &short };
        let result = if method.contains("tools/list") { TOOLS } else { result };
        let message = format!(r#"{{"jsonrpc":"2.0",{id},"result":{result}}}"#);
        let writes = if method.contains("idle") || method.contains("flood") {
            vec![STREAM_HEAD.into()]
        } else if query.contains("streamed") {
            vec![[STREAM_HEAD, &event(&message), STREAM_END].concat()]
        } else if query.contains("stepwise") {
            let [first, second, last] = [PROGRESS, PROGRESS, &message].map(&mut event);
            vec![STREAM_HEAD.into(), first, second, last, STREAM_END.into()]
        } else {
            let session = match method.strip_prefix(r#""method":"initialize"#) {
                Some(_) => format!("mcp-session-id: {}\r\n", id.trim_start_matches(r#""id":"#)),
                None => String::new(),
            };
            vec![format!(
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n{session}content-length: {}\r\n\r\n{message}",
                message.len()
            )]
        };
        writes.iter().try_for_each(|text| stream.write_all(text.as_bytes()))?;
        if method.contains("flood") {
            let note = event(&PROGRESS.replace(":1}", &format!(r#":1,"message":"{:1000}"}}"#, "")));
            std::iter::repeat(()).try_for_each(|()| stream.write_all(note.as_bytes()))?;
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

/// A request in revision 2026-07-28 or, in a session, in 2025-11-25. An `initialize` starts that session.
pub fn request(token: &str, session: Option<usize>, method: &str, arguments: &str) -> String {
    let (meta, headers) = match session {
        Some(id) => ("{}", format!("mcp-protocol-version: 2025-11-25\r\nmcp-session-id: {id}")),
        None => (
            r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#,
            format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: {method}\r\nmcp-name: search"),
        ),
    };
    let id = session.unwrap_or(1);
    let body = format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{"name":"search","arguments":{arguments},"_meta":{meta}}}}}"#
    );
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub struct Client(BufReader<TcpStream>, String);

impl Client {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::with_capacity(BUFFER_BYTES, stream), String::new())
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
        // nginx may cut a stream into other chunks, so the end of a result can lie across two.
        let tail = &self.1[self.1.len().saturating_sub(64)..];
        assert!(tail.contains(RESULT_END) || self.1.len() > 64_000, "{}", self.1);
    }
}
