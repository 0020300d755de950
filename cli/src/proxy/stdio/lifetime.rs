//! Sees the server out: on the main thread, which never touches a pipe and so is never stuck.
//!
//! ```text
//! a side hangs up --grace--> SIGTERM --1.5 s--> SIGKILL --> the server's output drains
//! a signal comes ----------> that signal ---/               --> open requests are answered
//! ```

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use argwall::Level;
use tokio::runtime::Handle;

use super::ends::{Ends, LifeEvent};
use crate::proxy::relay::NoAnswer;
use crate::server::process::{SIGKILL, SIGTERM};

/// Under the two seconds that the SDKs' clients leave between their own SIGTERM and SIGKILL.
const TIME_TO_DIE: Duration = Duration::from_millis(1500);
const TICK: Duration = Duration::from_millis(50);

/// Catches the signals that would end the proxy, and notices a client that has gone even while the
/// thread that reads it is blocked on the server.
#[cfg(unix)]
pub fn watch(events: &Sender<LifeEvent>) -> std::io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};

    let (on_signal, on_hangup) = (events.clone(), events.clone());
    crate::server::process::catch_signals(move |signal| {
        _ = on_signal.send(LifeEvent::Signal(signal))
    })?;
    std::thread::spawn(move || {
        // With no flags, only a broken or closed pipe ends the wait.
        let stdout = std::io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let _ = rustix::io::retry_on_intr(|| poll(&mut watched, None));
        if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
            let _ = on_hangup.send(LifeEvent::Hangup);
        }
    });
    Ok(())
}

/// The console sends Ctrl-C to the server itself.
#[cfg(not(unix))]
pub fn watch(_: &Sender<LifeEvent>) -> std::io::Result<()> {
    Ok(())
}

struct Supervisor<'a> {
    ends: &'a Ends,
    events: Receiver<LifeEvent>,
    signal: &'a dyn Fn(i32),
    status: Option<u8>,
    is_signalled: bool,
    has_output_ended: bool,
    is_answered: bool,
}

/// Returns the server's exit status, once it and all that it started have gone. `signal` sends it one.
pub fn supervise(
    ends: &Arc<Ends>,
    events: Receiver<LifeEvent>,
    signal: &dyn Fn(i32),
    grace: Duration,
) -> u8 {
    let mut this = Supervisor {
        ends,
        events,
        signal,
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
        signal(SIGTERM);
    }
    this.wait(TIME_TO_DIE, |this| this.status.is_some());
    if this.status.is_some() && !this.has_output_ended {
        // A launcher may die at once and leave the real server to tidy up.
        if !this.is_signalled {
            signal(SIGTERM);
        }
        this.wait(TIME_TO_DIE, |this| this.has_output_ended);
    }
    signal(SIGKILL);
    this.wait(TIME_TO_DIE, |this| this.status.is_some() && this.has_output_ended);

    let status = this.status.unwrap_or(1);
    let level = if status == 0 { Level::Debug } else { Level::Warn };
    ends.relay.log.note(level, "server_exit", &format!("the server ended with status {status}"));
    // Outcomes are recorded here, whether or not the client ever reads of them.
    let runtime = Handle::current();
    let abandon = |request| runtime.block_on(ends.relay.abandon(request, &NoAnswer::SERVER_GONE));
    let answers: Vec<_> =
        ends.context.conversation.close().into_iter().filter_map(abandon).collect();
    ends.spawn_thread(move |ends| {
        answers.iter().for_each(|answer| ends.to_client(answer));
        while ends.has_unfinished_work() {
            std::thread::sleep(TICK / 10);
        }
        // Keeps the pipe, so that the process does not end in the middle of another line.
        std::mem::forget(ends.client.lock());
        ends.tell(LifeEvent::Answered);
    });
    this.wait(TIME_TO_DIE, |this| this.is_answered);
    status
}

impl Supervisor<'_> {
    fn receive(&mut self, limit: Duration) {
        let Ok(event) = self.events.recv_timeout(limit) else { return };
        match event {
            LifeEvent::Hangup => {}
            LifeEvent::Signal(signal) => {
                self.is_signalled = true;
                if self.status.is_none() {
                    (self.signal)(signal);
                }
            }
            LifeEvent::OutputEnded => self.has_output_ended = true,
            LifeEvent::Exited(status) => self.status = Some(status),
            LifeEvent::Answered => self.is_answered = true,
        }
    }

    /// Waits for `is_done`, or for `limit`. Until a signal is sent, only idle time counts: each
    /// answer starts it afresh, a slow client stops it, and learning the tools has its own limit.
    fn wait(&mut self, limit: Duration, is_done: impl Fn(&Self) -> bool) {
        let (ends, conversation) = (self.ends, &self.ends.context.conversation);
        let (mut idle, mut progress) = (Duration::ZERO, conversation.progress());
        while !is_done(self) {
            let start = Instant::now();
            self.receive(TICK);
            let is_patient = !self.is_signalled;
            if is_patient && progress != conversation.progress() {
                (idle, progress) = (Duration::ZERO, conversation.progress());
            } else if !(is_patient && ends.client.try_lock().is_err()) {
                idle += start.elapsed();
            }
            let is_learning = is_patient && self.status.is_none() && ends.needs_server();
            if idle >= limit + if is_learning { ends.relay.timeout } else { Duration::ZERO } {
                return;
            }
        }
    }
}
