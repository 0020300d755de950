//! Why a guard refuses a string.

use crate::linked;

/// Why a guard refuses a string. The discriminant is its code in a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reason {
    /// Nothing was sent.
    Empty,
    /// A path or identifier is longer than its reader takes.
    TooLong,
    /// It holds a control character or a line separator.
    Control,
    /// It holds a backslash, which some readers take for a slash.
    Backslash,
    /// A reader that trims it would get something else.
    Padded,
    /// A path is under no root.
    Outside,
    /// The host followed a path's symbolic links, and could not place it under a root.
    Link,
    /// A path that is forwarded as sent holds `..`.
    Parent,
    /// A path starts with `~`.
    Home,
    /// A path starts like a URL or another system's path.
    NotPath,
    /// A path holds a name that Windows would alter or read as a device.
    ReservedName,
    /// A URL does not start with a scheme, `://` and a host.
    NotUrl,
    /// A URL's scheme is not listed.
    Scheme,
    /// A URL holds whitespace.
    Space,
    /// A URL has an `@` where some reader would take it for the end of user-info.
    UserInfo,
    /// A host is malformed, or spelt in a way that readers disagree on.
    HostSpelling,
    /// A URL's port is not from 1 to 65535.
    Port,
    /// A URL's host is loopback, private or otherwise special.
    NotPublic,
    /// A URL's host is not listed.
    Host,
    /// It is not one bare ASCII email address.
    NotAddress,
    /// A mail server or library could read the part before the `@` as an instruction.
    Routing,
    /// An address's domain is not listed.
    Domain,
    /// An operand starts with a dash or whitespace.
    Option,
    /// A word or identifier holds a character outside its set.
    Character,
}

impl Reason {
    /// The reason whose discriminant is `code`.
    pub fn from_code(code: u8) -> Option<Self> {
        use Reason::*;
        #[rustfmt::skip]
        const ALL: &[Reason] = &[
            Empty, TooLong, Control, Backslash, Padded, Outside, Link, Parent,
            Home, NotPath, ReservedName, NotUrl, Scheme, Space, UserInfo, HostSpelling,
            Port, NotPublic, Host, NotAddress, Routing, Domain, Option, Character,
        ];
        ALL.get(usize::from(code)).copied()
    }

    /// A short clause for the model. It never quotes the string.
    pub fn describe(self) -> &'static str {
        match self {
            // A device has no words for the guards that it lacks.
            Self::Padded
            | Self::Outside
            | Self::Link
            | Self::Parent
            | Self::Home
            | Self::NotPath
            | Self::ReservedName
                if !linked::EVALUATOR =>
            {
                ""
            }
            Self::Backslash
            | Self::NotUrl
            | Self::Scheme
            | Self::Space
            | Self::UserInfo
            | Self::HostSpelling
            | Self::Port
            | Self::NotPublic
            | Self::Host
                if !linked::URL_GUARD =>
            {
                ""
            }
            Self::NotAddress | Self::Routing | Self::Domain if !linked::EMAIL_GUARD => "",
            Self::Empty | Self::TooLong | Self::Option | Self::Character
                if !linked::SAFE_AS_GUARD =>
            {
                ""
            }
            Self::Empty => "it is empty",
            Self::TooLong => "it is too long",
            Self::Control => "it holds a control character",
            Self::Backslash => "it holds a backslash",
            Self::Padded => "it starts or ends with whitespace",
            Self::Outside => "it points outside the allowed folders",
            Self::Link => "it cannot be followed to a place inside the allowed folders",
            Self::Parent => r#"it holds "..""#,
            Self::Home => r#"it starts with "~"; write "./~" if that is part of a name"#,
            Self::NotPath => "it starts like a URL or a path of another system",
            Self::ReservedName => "it holds a name that Windows reserves or alters",
            Self::NotUrl => r#"it does not start with a scheme, "://" and a host"#,
            Self::Scheme => "its scheme is not allowed",
            Self::Space => "it holds whitespace; write a space as %20",
            Self::UserInfo => r#"it has a user name, or another "@" before its path"#,
            Self::HostSpelling => "its host is not a plain ASCII name or a standard IP address",
            Self::Port => "its port is not from 1 to 65535",
            Self::NotPublic => "its host is not public",
            Self::Host => "its host is not allowed",
            Self::NotAddress => "it is not one bare ASCII address",
            Self::Routing => r#"the part before "@" could send the mail elsewhere"#,
            Self::Domain => "its domain is not allowed",
            Self::Option => "it starts with a dash or whitespace",
            Self::Character => "it holds a character that is not allowed there",
        }
    }
}

/// Refuses for `reason` if `fault` holds.
#[inline]
pub(super) fn refuse_if(fault: bool, reason: Reason) -> Result<(), Reason> {
    if fault { Err(reason) } else { Ok(()) }
}
