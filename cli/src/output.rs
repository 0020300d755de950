//! Standard output, set-up errors and exit statuses, for every command.
//!
//! Text from a user's file goes through [`printable`] or [`BufferedStdout::json`], so that a terminal never
//! obeys it.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use argwall::CompileError;
use argwall_compiler::error::is_unsafe;
pub use argwall_compiler::error::printable;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// How a command ends.
pub type CommandResult = Result<ExitCode, Failure>;

/// Why a command could not do its work.
pub enum Failure {
    Setup(CompileError),
    Output(io::Error),
}

impl Failure {
    pub fn new(message: impl AsRef<str>) -> Self {
        CompileError::new(message).into()
    }

    /// "cannot `verb` `path`: `cause`".
    pub fn cannot(verb: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {verb} `{}`: {cause}", path.display()))
    }

    /// Says what went wrong, on standard error.
    pub fn report(self) -> ExitCode {
        let error = match self {
            // The reader has seen enough, but the work is unfinished, so it has not all passed.
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return status(false);
            }
            Self::Output(error) => CompileError::new(format!("cannot write the output: {error}")),
            Self::Setup(error) => error,
        };
        let _ = writeln!(anstream::stderr(), "{}", error.render(true));
        ExitCode::from(2)
    }
}

impl From<CompileError> for Failure {
    fn from(error: CompileError) -> Self {
        Self::Setup(error)
    }
}

/// For errors of [`BufferedStdout`]. Those of other files name their file, with [`Failure::cannot`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// 0 if all passed, and otherwise 1.
pub fn status(all_passed: bool) -> ExitCode {
    ExitCode::from(u8::from(!all_passed))
}

/// Buffered standard output. Styles are dropped unless it is a terminal and `NO_COLOR` is unset.
pub struct BufferedStdout(BufWriter<Box<dyn Write>>);

impl BufferedStdout {
    /// For people, or else for programs.
    pub fn new(is_json: bool) -> Self {
        let choice = if is_json { ColorChoice::AlwaysAnsi } else { ColorChoice::Auto };
        Self(BufWriter::with_capacity(1 << 16, Box::new(AutoStream::new(io::stdout(), choice))))
    }

    /// Writes JSON on one line, escaping what JSON allows raw but a terminal would obey.
    pub fn json(&mut self, json: &[u8]) -> io::Result<()> {
        if json.iter().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) {
            self.write_all(json)?;
            return self.write_all(b"\n");
        }
        let (text, mut start) = (String::from_utf8_lossy(json), 0);
        for (at, found) in text.char_indices().filter(|(_, c)| is_unsafe(*c)) {
            self.write_all(text[start..at].as_bytes())?;
            // Below a space, it can only be white space between values.
            if found >= ' ' {
                write!(self, "\\u{:04x}", u32::from(found))?;
            }
            start = at + found.len_utf8();
        }
        writeln!(self, "{}", &text[start..])
    }

    /// Writes each line of `text`, indented.
    pub fn indented(&mut self, text: &str) -> io::Result<()> {
        text.split('\n').try_for_each(|line| writeln!(self, "    {}", printable(line)))
    }

    /// Flushes, and gives the exit status.
    pub fn finish(mut self, all_passed: bool) -> CommandResult {
        self.flush()?;
        Ok(status(all_passed))
    }
}

impl Write for BufferedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// `text`, printable and cut to `most` characters.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// "1 call", "2 calls".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Says on standard error that a file is probably not what the user meant it to be.
pub fn warn(path: &Path, text: &str) {
    let _ = writeln!(io::stderr(), "warning: {}: {text}", excerpt(&path.to_string_lossy(), 200));
}
