//! A `redis-server` of the test's own, on loopback.

use std::iter::repeat_with;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Folder, eventually};

pub struct Server {
    pub port: u16,
    arguments: Vec<String>,
    child: Child,
    folder: Folder,
}

/// A port below those that the system gives to connections, one of which could take it before the server
/// does. Each is handed out once.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let first = std::process::id().wrapping_mul(500);
    repeat_with(|| 12_000 + (first.wrapping_add(TRIED.fetch_add(1, Relaxed)) % 20_000) as u16)
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

impl Server {
    pub fn start(extra: &[&str]) -> Self {
        let (port, folder) = (free_port(), Folder::new());
        let fixed = format!("--bind 127.0.0.1 --port {port} --unixsocket control --daemonize no");
        let arguments: Vec<_> = fixed
            .split(' ')
            .chain(["--save", ""])
            .chain(extra.iter().copied())
            .map(String::from)
            .collect();
        let mut server = Self { port, child: spawn(&folder, &arguments), arguments, folder };
        server.wait_until_ready();
        server
    }

    pub fn from_dump(dump: &std::path::Path) -> Self {
        let mut server = Self::start(&[]);
        server.kill();
        std::fs::copy(dump, server.folder.0.join("dump.rdb")).unwrap();
        server.restart();
        server
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn restart(&mut self) {
        self.child = spawn(&self.folder, &self.arguments);
        self.wait_until_ready();
    }

    /// Runs one command. The socket in the server's folder cannot lead to another server.
    pub fn ask(&self, command: &[&str]) -> String {
        let mut cli = Command::new("redis-cli");
        let output = cli.current_dir(&self.folder.0).args(["-s", "control"]).args(command).output();
        String::from_utf8_lossy(&output.unwrap().stdout).trim().into()
    }

    /// A process that another test is starting holds copies of this one's sockets for a moment. If the
    /// port is among them, the server exits, and is started again.
    fn wait_until_ready(&mut self) {
        eventually(|| {
            if self.child.try_wait().unwrap().is_some() {
                self.child = spawn(&self.folder, &self.arguments);
            }
            ["PONG", "NOAUTH"].iter().any(|word| self.ask(&["PING"]).starts_with(word))
        });
    }
}

fn spawn(folder: &Folder, arguments: &[String]) -> Child {
    let mut command = Command::new("redis-server");
    command.current_dir(&folder.0).args(arguments).stdout(Stdio::null());
    command.spawn().expect("these tests need redis-server on the PATH")
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
