//! Sees the server out: on the main thread, which never touches a pipe and so is never stuck.
//!
//! ```text
//! a side hangs up --grace--> SIGTERM --1.5 s--> SIGKILL --> the server's output drains
//! a signal comes ----------> that signal ---/               --> open requests are answered
//! ```

use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use argwall::Level;

use super::downstream::abandon;
use super::relay::Relay;
use crate::server::process::{SIGKILL, SIGTERM, exit_code, signal_group};

/// Under the two seconds that the SDKs' clients leave between their own SIGTERM and SIGKILL.
const TIME_TO_DIE: Duration = Duration::from_millis(1500);
const TICK: Duration = Duration::from_millis(50);

pub enum Event {
    /// The client's input ended, or a pipe to either side broke.
    Hangup,
    Signal(i32),
    OutputEnded,
    Exited(u8),
    /// The last answers are written.
    Answered,
}

/// Catches the signals that would end the proxy, and notices a client that has gone even while the
/// thread that reads it is blocked on the server.
#[cfg(unix)]
pub fn watch(events: &Sender<Event>) -> std::io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};

    let (on_signal, on_hangup) = (events.clone(), events.clone());
    crate::server::process::catch_signals(move |signal| _ = on_signal.send(Event::Signal(signal)))?;
    thread::spawn(move || {
        // With no flags, only a broken or closed pipe ends the wait.
        let stdout = std::io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let _ = rustix::io::retry_on_intr(|| poll(&mut watched, None));
        if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            let _ = on_hangup.send(Event::Hangup);
        }
    });
    Ok(())
}

/// The console sends Ctrl-C to the server itself.
#[cfg(not(unix))]
pub fn watch(_: &Sender<Event>) -> std::io::Result<()> {
    Ok(())
}

struct Supervisor<'a> {
    relay: &'a Relay,
    events: Receiver<Event>,
    pid: u32,
    status: Option<u8>,
    is_signalled: bool,
    has_output_ended: bool,
    is_answered: bool,
}

/// Returns the server's exit status, once it and all that it started have gone.
pub fn supervise(
    relay: &Arc<Relay>,
    events: Receiver<Event>,
    mut server: Child,
    grace: Duration,
) -> u8 {
    let (pid, shared) = (server.id(), Arc::clone(relay));
    thread::spawn(move || shared.tell(Event::Exited(server.wait().map_or(1, exit_code))));
    let mut this = Supervisor {
        relay,
        events,
        pid,
        status: None,
        is_signalled: false,
        has_output_ended: false,
        is_answered: false,
    };

    // Every event is the beginning of the end.
    this.receive(Duration::MAX);
    this.wait(grace, |this| this.status.is_some() || this.is_signalled);
    if this.status.is_none() && !this.is_signalled {
        this.is_signalled = true;
        signal_group(pid, SIGTERM);
    }
    this.wait(TIME_TO_DIE, |this| this.status.is_some());
    if this.status.is_some() && !this.has_output_ended {
        // A launcher may die at once and leave the real server to tidy up.
        if !this.is_signalled {
            signal_group(pid, SIGTERM);
        }
        this.wait(TIME_TO_DIE, |this| this.has_output_ended);
    }
    signal_group(pid, SIGKILL);
    this.wait(TIME_TO_DIE, |this| this.status.is_some() && this.has_output_ended);

    let status = this.status.unwrap_or(1);
    let level = if status == 0 { Level::Debug } else { Level::Warn };
    relay.log.note(level, "server_exit", &format!("the server ended with status {status}"));
    // Outcomes are recorded here, whether or not the client ever reads of them.
    let (answers, shared) = (abandon(relay), Arc::clone(relay));
    thread::spawn(move || {
        let mut turn = shared.client.turn();
        answers.iter().all(|line| turn.send(&[line]));
        shared.tell(Event::Answered);
        // Keeps the turn, so that the process does not end in the middle of another line.
        std::mem::forget(turn);
    });
    this.wait(TIME_TO_DIE, |this| this.is_answered);
    status
}

impl Supervisor<'_> {
    fn receive(&mut self, limit: Duration) {
        let Ok(event) = self.events.recv_timeout(limit) else { return };
        match event {
            Event::Hangup => {}
            Event::Signal(signal) => {
                self.is_signalled = true;
                if self.status.is_none() {
                    signal_group(self.pid, signal);
                }
            }
            Event::OutputEnded => self.has_output_ended = true,
            Event::Exited(status) => self.status = Some(status),
            Event::Answered => self.is_answered = true,
        }
    }

    /// Waits for `is_done`, or for `limit`. Until a signal is sent, only idle time counts: each
    /// answer starts it afresh, a slow client stops it, and learning the tools has its own limit.
    fn wait(&mut self, limit: Duration, is_done: impl Fn(&Self) -> bool) {
        let relay = self.relay;
        let (mut idle, mut progress) = (Duration::ZERO, relay.requests.progress());
        while !is_done(self) {
            let start = Instant::now();
            self.receive(TICK);
            let is_patient = !self.is_signalled;
            if is_patient && progress != relay.requests.progress() {
                (idle, progress) = (Duration::ZERO, relay.requests.progress());
            } else if !(is_patient && relay.client.is_busy()) {
                idle += start.elapsed();
            }
            let is_learning = is_patient && self.status.is_none() && relay.tools.has_jobs();
            if idle >= limit + if is_learning { relay.timeout } else { Duration::ZERO } {
                return;
            }
        }
    }
}
