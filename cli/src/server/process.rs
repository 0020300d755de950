//! Starts a server's command so that it, and whatever it starts, can be ended.
//!
//! On Unix the server leads a process group of its own, since launchers such as `npx` and `uvx`
//! put the real server in a child. On Linux it is also killed if this process is.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use crate::output::Failure;

pub const SIGKILL: i32 = 9;
pub const SIGTERM: i32 = 15;

/// `program` as `Command` must be given it. On Windows that looks only for `.exe`, and `npx` is `npx.cmd`. Given a
/// batch file's path, it quotes the arguments for cmd.exe so that they stay text, and refuses those that cannot.
pub fn with_extension(program: &Path) -> PathBuf {
    let search = env::var_os("PATH").unwrap_or_default();
    let found = cfg!(windows).then(|| find_on_windows(program, &search));
    found.flatten().unwrap_or_else(|| program.into())
}

/// `PATHEXT` is no help: the official TypeScript client starts its servers without it, and it lists scripts
/// that `Command` cannot run.
fn find_on_windows(program: &Path, search: &OsStr) -> Option<PathBuf> {
    let places: Vec<_> = match program.components().count() {
        1 => {
            let folders = env::split_paths(search).filter(|folder| !folder.as_os_str().is_empty());
            folders.map(|folder| folder.join(program)).collect()
        }
        _ => vec![program.into()],
    };
    let mut files = places.iter().flat_map(|place| {
        ["com", "exe", "bat", "cmd"].map(|extension| place.with_added_extension(extension))
    });
    files.find(|file| file.is_file())
}

/// Runs `command` with its input and output piped, and without the variables `withheld`. Call it on
/// the main thread: Linux ties the server's life to the thread that started it.
pub fn start(command: &[OsString], stderr: Stdio, withheld: &[&str]) -> Result<Child, Failure> {
    let [program, arguments @ ..] = command else { return Err(Failure::new("no server command")) };
    let mut command = Command::new(with_extension(Path::new(program)));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
    withheld.iter().for_each(|name| _ = command.env_remove(name));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);
    command.spawn().map_err(|error| Failure::cannot("start", Path::new(program), error))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "only the child itself can ask for this, between fork and exec")]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    let ask = || set_parent_process_death_signal(Some(Signal::KILL)).map_err(Into::into);
    // SAFETY: `ask` makes one system call, and neither allocates nor takes a lock.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask) };
}

/// Calls `hear`, on another thread, with each signal that would have ended this process.
#[cfg(unix)]
pub fn catch_signals(hear: impl FnMut(i32) + Send + 'static) -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT};
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    std::thread::spawn(move || signals.forever().for_each(hear));
    Ok(())
}

/// Sends `signal` to what is left of the group that the server `pid` leads.
#[cfg(unix)]
pub fn signal_group(pid: u32, signal: i32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some((pid, signal)) = Pid::from_raw(pid as i32).zip(Signal::from_named_raw(signal)) {
        let _ = kill_process_group(pid, signal);
    }
}

/// Ends the server `pid` and its descendants; Windows has no gentler way for a console program.
#[cfg(not(unix))]
pub fn signal_group(pid: u32, _signal: i32) {
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &pid.to_string()]).output();
}

/// The status as a shell gives it: the exit code, or 128 and the signal's number.
pub fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}

#[test]
fn windows_runs_the_batch_file_beside_a_shell_script() {
    let root = tempfile::tempdir().unwrap();
    let folders = ["node js", "later"].map(|name| root.path().join(name));
    let files =
        [&["npx", "npx.ps1", "npx.cmd", "uvx.cmd", "uvx.exe"][..], &["npx.exe", "py3.12.exe"]];
    for (folder, names) in folders.iter().zip(files) {
        std::fs::create_dir(folder).unwrap();
        names.iter().for_each(|name| std::fs::write(folder.join(name), "").unwrap());
    }
    let search = env::join_paths(&folders).unwrap();
    let find = |program: &Path| find_on_windows(program, &search);
    assert_eq!(find("npx".as_ref()), Some(folders[0].join("npx.cmd")));
    assert_eq!(find("uvx".as_ref()), Some(folders[0].join("uvx.exe")));
    assert_eq!(find("py3.12".as_ref()), Some(folders[1].join("py3.12.exe")));
    assert_eq!(find(&folders[1].join("npx")), Some(folders[1].join("npx.exe")));
    assert_eq!(find("npx.cmd".as_ref()), None);
}
