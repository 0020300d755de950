//! What the compiler knows about each `format`: its name, its description and its tables.

use argwall_core::format::Format;

/// The IDNA2008 properties of every code point, laid out as [`argwall_core::format::idna`] reads
/// them. The test `idna_tables_match_unicode` derives this file from the Unicode Character
/// Database, whose licence is beside it.
const IDNA_TABLES: &[u8] = include_bytes!("idna.bin");

/// The string format that a schema calls `name`, in any dialect.
pub fn by_name(name: &str) -> Option<Format> {
    Format::ALL.into_iter().find(|&format| wording(format).0 == name)
}

/// The bytes that [`Format::matches`] needs beside the text; empty for most formats.
///
/// `hostname` needs them because an `xn--` label is valid only if what it encodes is. All formats
/// that have tables have the same ones, so an image needs one copy.
pub fn tables(format: Format) -> &'static [u8] {
    match format {
        Format::Hostname | Format::IdnHostname | Format::IdnEmail => IDNA_TABLES,
        _ => &[],
    }
}

/// A noun phrase with an example, to follow "must be ".
pub fn describe(format: Format) -> &'static str {
    wording(format).1
}

/// The least and greatest value of an integer format such as `int32` or `uint64`.
///
/// `int` and `uint` are taken as 64 bits wide. The greatest `uint128` does not fit the result, and
/// is given as `i128::MAX`.
pub fn integer_range(name: &str) -> Option<(i128, i128)> {
    let unsigned = name.strip_prefix('u');
    let bits = match unsigned.unwrap_or(name) {
        "int8" => 8,
        "int16" => 16,
        "int32" => 32,
        "int64" | "int" => 64,
        "int128" => 128,
        _ => return None,
    };
    Some(match unsigned {
        Some(_) => (0, i128::try_from(u128::MAX >> (128 - bits)).unwrap_or(i128::MAX)),
        None => (i128::MIN >> (128 - bits), i128::MAX >> (128 - bits)),
    })
}

/// A format's name and description.
fn wording(format: Format) -> (&'static str, &'static str) {
    match format {
        Format::DateTime => ("date-time", r#"a date and time such as "2026-01-31T09:30:00Z""#),
        Format::Date => ("date", r#"a date such as "2026-01-31""#),
        Format::Time => ("time", r#"a time with its UTC offset such as "09:30:00Z""#),
        Format::Duration => (
            "duration",
            r#"a duration in whole units, none skipped between two that are used, such as "P1DT2H0M30S""#,
        ),
        Format::Email => ("email", r#"an email address such as "name@example.com""#),
        Format::IdnEmail => ("idn-email", r#"an email address such as "name@example.com""#),
        Format::Hostname => ("hostname", r#"a host name such as "api.example.com""#),
        Format::IdnHostname => ("idn-hostname", r#"a host name such as "api.example.com""#),
        Format::Ipv4 => ("ipv4", r#"an IPv4 address such as "192.0.2.1""#),
        Format::Ipv6 => ("ipv6", r#"an IPv6 address such as "2001:db8::1""#),
        Format::Uri => ("uri", r#"an absolute URI such as "https://example.com/a%20b""#),
        Format::UriReference => {
            ("uri-reference", r#"a URI or relative reference such as "/a%20b""#)
        }
        Format::Iri => ("iri", r#"an absolute IRI such as "https://example.com/café""#),
        Format::IriReference => {
            ("iri-reference", r#"an IRI or relative reference such as "/café""#)
        }
        Format::Uuid => ("uuid", r#"a UUID such as "3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c""#),
        Format::UriTemplate => ("uri-template", r#"a URI template such as "/users/{id}""#),
        Format::JsonPointer => ("json-pointer", r#"a JSON Pointer such as "/items/0/name""#),
        Format::RelativeJsonPointer => {
            ("relative-json-pointer", r#"a relative JSON Pointer such as "1/name""#)
        }
        Format::Regex => ("regex", r#"a JavaScript regular expression such as "^[a-z]+$""#),
    }
}
