//! Field guards as a policy states them, and their translation into programs for the core.

mod entry;

use std::fmt;

use argwall_core::Linear;
pub use argwall_core::guard::SafeAs;
use argwall_core::guard::{self, GuardKind, REWRITE, WINDOWS};

/// The schemes of a `url` guard that lists none.
const DEFAULT_SCHEMES: [&str; 2] = ["http", "https"];
/// The most entries that a description spells out, since a whole refusal has 2,048 bytes.
const MAX_DESCRIBED: usize = 12;

/// One guard on one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldGuard {
    /// A file path inside one of the roots.
    Path {
        /// Absolute folders, all POSIX or all Windows. A relative path starts at the first.
        roots: Vec<String>,
        /// Whether the handler gets the absolute, normalised path.
        rewrite: bool,
    },
    /// A URL on a listed or public host.
    Url {
        /// Names, `*.` patterns and IP addresses. With none, any public host.
        hosts: Vec<String>,
        /// With none, `http` and `https`.
        schemes: Vec<String>,
    },
    /// One bare address at a listed domain.
    Email {
        /// Names and `*.` patterns.
        domains: Vec<String>,
    },
    /// Text that is inert in a command or a query.
    SafeAs(SafeAs),
}

/// A mistake in a guard's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError {
    /// The list at fault: `roots`, `hosts`, `schemes` or `domains`.
    pub key: &'static str,
    /// The entry at fault, unless it is the list as a whole.
    pub index: Option<usize>,
    /// One line that quotes the entry and says what is wrong with it.
    pub message: String,
}

impl fmt::Display for SettingError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for SettingError {}

/// A guard's settings as its program holds them.
struct GuardSettings {
    kind: GuardKind,
    byte: u8,
    entries: Vec<String>,
}

impl FieldGuard {
    /// Finds the first mistake in the settings.
    pub fn validate(&self) -> Result<(), SettingError> {
        self.settings().map(drop)
    }

    /// The bytes for [`argwall_core::guard::check`].
    ///
    /// Settings that [`validate`](Self::validate) refuses give a program that lets nothing pass.
    pub fn program(&self) -> Vec<u8> {
        let Ok(GuardSettings { kind, byte, entries }) = self.settings() else { return Vec::new() };
        let mut program = vec![kind as u8, byte];
        for entry in entries {
            program.extend((entry.len() as u16).to_le_bytes());
            program.extend(entry.bytes());
        }
        program
    }

    /// A noun phrase that names the limits, to follow "must be ".
    pub fn describe(&self) -> String {
        let Ok(GuardSettings { byte, entries, .. }) = self.settings() else {
            return "a value that its guard accepts".into();
        };
        match self {
            Self::Path { rewrite, .. } => {
                let roots: Vec<_> = entries.iter().map(|root| format!("\"{root}\"")).collect();
                let start = if roots.len() == 1 { "it" } else { "the first" };
                let parent = if *rewrite { "" } else { r#", with no "..""# };
                format!(
                    "a path inside {} (absolute, or relative to {start}){parent}",
                    any_of(&roots)
                )
            }
            Self::Url { .. } => {
                let (schemes, hosts) = entries.split_at(byte.into());
                let starts: Vec<_> = schemes.iter().map(|scheme| format!("{scheme}://")).collect();
                let hosts = if hosts.is_empty() { "a public host".into() } else { any_of(hosts) };
                format!("a URL on {hosts} that starts with {}", any_of(&starts))
            }
            Self::Email { .. } => format!("one bare email address at {}", any_of(&entries)),
            Self::SafeAs(SafeAs::Operand) => {
                "text with no leading dash or whitespace and no control character".into()
            }
            Self::SafeAs(SafeAs::ShellWord) => {
                "one word of ASCII letters, digits and _ . / : @ % + = , - with no leading dash"
                    .into()
            }
            Self::SafeAs(SafeAs::SqlIdentifier) => format!(
                "an identifier of at most {} ASCII letters, digits and underscores with no leading digit",
                SafeAs::MAX_IDENTIFIER
            ),
        }
    }

    /// The steps that checking one string spends.
    pub fn cost(&self) -> Linear {
        guard::cost(&self.program())
    }

    /// The most bytes that a rewrite adds to a string, before JSON escaping. The room lent to the
    /// check needs this much more than the string.
    pub fn growth(&self) -> usize {
        match self {
            Self::Path { rewrite: true, .. } => {
                guard::roots(&self.program()).next().map_or(0, |root| root.len() + 1)
            }
            _ => 0,
        }
    }

    fn settings(&self) -> Result<GuardSettings, SettingError> {
        let (kind, byte, entries) = match self {
            Self::Path { roots, rewrite } => {
                let windows = roots.first().is_some_and(|root| entry::is_windows_root(root));
                let roots = read_required("roots", roots, |root| entry::root(root, windows))?;
                (GuardKind::Path, u8::from(*rewrite) * REWRITE + u8::from(windows) * WINDOWS, roots)
            }
            Self::Url { hosts, schemes } => {
                let mut entries = read("schemes", schemes, entry::scheme)?;
                if entries.is_empty() {
                    entries.extend(DEFAULT_SCHEMES.map(String::from));
                }
                let count = u8::try_from(entries.len())
                    .map_err(|_| list_error("schemes", "has more than 255 entries"))?;
                entries.extend(read("hosts", hosts, entry::host)?);
                (GuardKind::Url, count, entries)
            }
            Self::Email { domains } => {
                (GuardKind::Email, 0, read_required("domains", domains, entry::domain)?)
            }
            Self::SafeAs(position) => (GuardKind::SafeAs, *position as u8, Vec::new()),
        };
        Ok(GuardSettings { kind, byte, entries })
    }
}

/// Each entry of a list in its normal form.
fn read(
    key: &'static str,
    list: &[String],
    normalise: impl Fn(&str) -> entry::NormalEntry,
) -> Result<Vec<String>, SettingError> {
    let read_entry = |(index, entry): (usize, &String)| {
        normalise(entry).map_err(|fault| SettingError {
            key,
            index: Some(index),
            message: format!("`{}` in `{key}` {fault}", entry.escape_debug()),
        })
    };
    list.iter().enumerate().map(read_entry).collect()
}

fn read_required(
    key: &'static str,
    list: &[String],
    normalise: impl Fn(&str) -> entry::NormalEntry,
) -> Result<Vec<String>, SettingError> {
    if list.is_empty() {
        return Err(list_error(key, "needs at least one entry"));
    }
    read(key, list, normalise)
}

fn list_error(key: &'static str, fault: &str) -> SettingError {
    SettingError { key, index: None, message: format!("`{key}` {fault}") }
}

/// `a`, `a or b`, `a, b or c`.
fn any_of(entries: &[String]) -> String {
    match entries {
        _ if entries.len() > MAX_DESCRIBED + 1 => {
            let (named, others) = entries.split_at(MAX_DESCRIBED);
            format!("{} or one of {} others", named.join(", "), others.len())
        }
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => entries.concat(),
    }
}
