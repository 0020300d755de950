//! The standard values of JSON Schema's `format`, each checked against its RFC's grammar.
//!
//! Every check reads valid UTF-8 in time linear in its length. None takes a [`Budget`](crate::Budget):
//! the caller pays [`Format::steps`] first, which keeps counting out of the inner loops.

pub(crate) mod ascii;
pub(crate) mod email;
pub(crate) mod hostname;
pub mod idna;
pub(crate) mod ip;
mod pointer;
mod punycode;
mod template;
pub mod time;
pub(crate) mod uri;

use crate::{Linear, linked};
use ascii::Repertoire::{Ascii, Unicode};

/// No host name or mailbox has more bytes, even in four-byte characters. Longer text is not read.
const LONGEST_NAME: usize = email::MAX_LOCAL_PART + 1 + 4 * hostname::MAX_NAME;

/// A string format. The discriminant is its code in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, bytemuck::Contiguous)]
#[repr(u8)]
pub enum Format {
    /// RFC 3339 `date-time`.
    DateTime,
    /// RFC 3339 `full-date`.
    Date,
    /// RFC 3339 `full-time`, which has an offset.
    Time,
    /// RFC 3339 appendix A `duration`.
    Duration,
    /// RFC 5321 `Mailbox`.
    Email,
    /// RFC 6531 `Mailbox`.
    IdnEmail,
    /// An RFC 1123 host name, whose `xn--` labels are valid under IDNA2008.
    Hostname,
    /// A host name that may also hold IDNA2008 Unicode labels.
    IdnHostname,
    /// Four decimal bytes with no leading zeros.
    Ipv4,
    /// An RFC 4291 address with no zone.
    Ipv6,
    /// RFC 3986 `URI`.
    Uri,
    /// RFC 3986 `URI-reference`.
    UriReference,
    /// RFC 3987 `IRI`.
    Iri,
    /// RFC 3987 `IRI-reference`.
    IriReference,
    /// An RFC 9562 UUID of any version.
    Uuid,
    /// An RFC 6570 template of any level.
    UriTemplate,
    /// An RFC 6901 pointer.
    JsonPointer,
    /// A count of levels, then a pointer or `#`.
    RelativeJsonPointer,
    /// An ECMA-262 regular expression.
    Regex,
}

impl Format {
    /// Every format, in the order of their codes.
    pub const ALL: [Self; 19] = [
        Self::DateTime,
        Self::Date,
        Self::Time,
        Self::Duration,
        Self::Email,
        Self::IdnEmail,
        Self::Hostname,
        Self::IdnHostname,
        Self::Ipv4,
        Self::Ipv6,
        Self::Uri,
        Self::UriReference,
        Self::Iri,
        Self::IriReference,
        Self::Uuid,
        Self::UriTemplate,
        Self::JsonPointer,
        Self::RelativeJsonPointer,
        Self::Regex,
    ];

    /// The format whose discriminant is `code`.
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        bytemuck::Contiguous::from_integer(code)
    }

    /// Whether it needs the feature `formats`. An image that uses it is refused without that.
    #[inline]
    pub fn is_rare(self) -> bool {
        use Format::*;
        matches!(
            self,
            Duration
                | IdnEmail
                | Hostname
                | IdnHostname
                | Iri
                | IriReference
                | UriTemplate
                | JsonPointer
                | RelativeJsonPointer
                | Regex
        )
    }

    /// Whether `text` has this format. `tables` are the compiler's for this format; without them
    /// no internationalized label is valid.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn matches(self, text: &[u8], tables: &[u8]) -> bool {
        match self {
            Self::DateTime if linked::TIME_FORMATS => time::is_date_time(text),
            Self::Date if linked::TIME_FORMATS => time::is_date(text),
            Self::Time if linked::TIME_FORMATS => time::is_time(text),
            Self::Email if linked::EMAIL_FORMAT => email::is_email(text),
            Self::Ipv4 if linked::IPV4_FORMAT => ip::parse_v4(text).is_some(),
            Self::Ipv6 if linked::IPV6_FORMAT => ip::is_v6(text),
            Self::Uri if linked::URI_FORMATS => uri::is_uri(text, Ascii),
            Self::UriReference if linked::URI_FORMATS => uri::is_reference(text, Ascii),
            Self::Uuid if linked::UUID_FORMAT => is_uuid(text),
            Self::DateTime
            | Self::Date
            | Self::Time
            | Self::Email
            | Self::Ipv4
            | Self::Ipv6
            | Self::Uri
            | Self::UriReference
            | Self::Uuid => false,
            _ if !cfg!(feature = "formats") => false,
            Self::Duration => time::is_duration(text),
            Self::IdnEmail => email::is_idn_email(text, tables),
            Self::Hostname => hostname::is_hostname(text, Ascii, tables),
            Self::IdnHostname => hostname::is_hostname(text, Unicode, tables),
            Self::Iri => uri::is_uri(text, Unicode),
            Self::IriReference => uri::is_reference(text, Unicode),
            Self::UriTemplate => template::is_template(text),
            Self::JsonPointer => pointer::is_pointer(text),
            Self::RelativeJsonPointer => pointer::is_relative_pointer(text),
            Self::Regex => crate::pattern::syntax::is_valid(text),
        }
    }

    /// The steps to pay before [`matches`](Self::matches) reads `len` bytes.
    #[inline]
    pub fn steps(self, len: usize) -> u64 {
        let is_name =
            matches!(self, Self::Email | Self::IdnEmail | Self::Hostname | Self::IdnHostname);
        self.cost().at(if is_name { len.min(LONGEST_NAME) } else { len })
    }

    /// A bound of [`steps`](Self::steps).
    #[inline]
    pub fn cost(self) -> Linear {
        let per_byte: u8 = match self {
            Self::Date | Self::Uuid => 0,
            Self::DateTime | Self::Time => 1,
            Self::Duration | Self::Ipv4 | Self::JsonPointer | Self::RelativeJsonPointer => 3,
            Self::Email | Self::Ipv6 | Self::Uri | Self::UriReference => 4,
            Self::Iri | Self::IriReference | Self::UriTemplate => 6,
            Self::Regex => 16,
            Self::Hostname | Self::IdnEmail | Self::IdnHostname => 40,
        };
        Linear { fixed: 20, per_byte: per_byte.into() }
    }
}

/// Has no branch after the length test, so that it compiles to a few vector instructions.
pub(crate) fn is_uuid(text: &[u8]) -> bool {
    const SHAPE: &[u8; 36] = b"00000000-0000-0000-0000-000000000000";
    let Ok(text) = <&[u8; 36]>::try_from(text) else { return false };
    let faults = text.iter().zip(SHAPE).fold(0, |faults, (&byte, &shape)| {
        let hex = (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 6);
        let fits = (hex & (shape == b'0')) | (byte == shape);
        faults | u8::from(!fits)
    });
    faults == 0
}
