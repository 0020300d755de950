//! What the proxy adds to a small call, and whether its memory stays flat.
//!
//! This program is also the server, which answers at once. Round trips to it alternate, in blocks,
//! between a direct pipe and the proxy. Memory is the proxy's resident set, so Linux only.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const CALLS: usize = 100_000;
const BLOCK: usize = 1000;
const TOOLS: &str = r#"{"tools":[{"name":"search","inputSchema":{"type":"object","required":["query"],"properties":{"query":{"type":"string","maxLength":200},"limit":{"type":"integer","minimum":1,"maximum":100},"sort":{"enum":["new","top"]}}}}]}"#;
const RESULT: &str = r#"{"content":[{"type":"text","text":"found"}]}"#;

fn serve() -> io::Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        let id = line.split(',').nth(1).expect("the id is the second member");
        let result = if line.contains("tools/list") { TOOLS } else { RESULT };
        io::stdout()
            .write_all(format!("{{\"jsonrpc\":\"2.0\",{id},\"result\":{result}}}\n").as_bytes())?;
    }
    Ok(())
}

fn call(id: usize) -> String {
    let params =
        r#"{"name":"search","arguments":{"query":"unpaid invoices","limit":20,"sort":"new"}}"#;
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"tools/call\",\"params\":{params}}}\n")
}

fn read_result(output: &mut impl BufRead) {
    let mut line = String::with_capacity(128);
    output.read_line(&mut line).unwrap();
    assert!(line.contains(RESULT), "{line}");
}

struct Peer {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    times: Vec<Duration>,
}

impl Peer {
    fn start(command: &mut Command) -> Self {
        let mut child =
            command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { child, input, output: BufReader::new(output), times: Vec::new() }
    }

    fn time_block(&mut self) {
        for _ in 0..BLOCK {
            let (call, start) = (call(self.times.len()), Instant::now());
            self.input.write_all(call.as_bytes()).unwrap();
            read_result(&mut self.output);
            self.times.push(start.elapsed());
        }
    }

    /// The median and the 99th percentile, in microseconds.
    fn finish(mut self) -> [f64; 2] {
        drop(self.input);
        assert!(self.child.wait().unwrap().success());
        self.times.sort();
        [50, 99].map(|percent| self.times[self.times.len() * percent / 100].as_secs_f64() * 1e6)
    }
}

fn print_memory(when: &str, proxy: &Child) {
    let status = fs::read_to_string(format!("/proc/{}/status", proxy.id())).unwrap_or_default();
    let field =
        |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("?").trim();
    println!("memory {when:<42} {:>9}, peak {:>9}", field("VmRSS:"), field("VmHWM:"));
}

fn main() -> io::Result<()> {
    if env::args().any(|argument| argument == "serve") {
        return serve();
    }
    let folder = tempfile::tempdir()?;
    let policy = folder.path().join("argwall.toml");
    // The rate is charged as by default, but never reached.
    fs::write(&policy, "rate = '1000000/min'")?;
    let mut direct = Peer::start(&mut Command::new(env::current_exe()?));
    let mut proxy = Command::new(env!("CARGO_BIN_EXE_argwall"));
    let mut proxied = Peer::start(
        proxy.args(["proxy", "--policy"]).arg(policy).arg("--").arg(env::current_exe()?),
    );

    for block in 1..=CALLS / BLOCK {
        direct.time_block();
        proxied.time_block();
        if [1, 10, 100].contains(&block) {
            print_memory(&format!("after {} calls", block * BLOCK), &proxied.child);
        }
    }

    thread::scope(|scope| {
        scope.spawn(|| (0..CALLS).try_for_each(|id| proxied.input.write_all(call(id).as_bytes())));
        thread::sleep(Duration::from_secs(2));
        print_memory("flooded, with nothing read for 2 s", &proxied.child);
        for _ in 0..CALLS / BLOCK {
            (0..BLOCK).for_each(|_| read_result(&mut proxied.output));
            thread::sleep(Duration::from_millis(30));
        }
        print_memory(&format!("after {CALLS} more calls, read slowly"), &proxied.child);
    });

    let (direct, proxied) = (direct.finish(), proxied.finish());
    for (name, [median, slowest]) in [("direct", direct), ("proxied", proxied)] {
        println!("{name:<8} round trip: median {median:.1} µs, 99th percentile {slowest:.1} µs");
    }
    println!("the proxy adds {:.1} µs at the median", proxied[0] - direct[0]);
    Ok(())
}
