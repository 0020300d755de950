//! A Rust module of heapless types. It needs only `argwall-core`, and has no `unsafe`.

use std::fmt::Write;

use argwall_core::image::decoding::count_bytes;

use super::Firmware;
use super::names::{TakenNames, comment, pascal, snake, words};
use crate::document::quote;
use crate::structs::{Storage, StructMember};

const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";
/// The types that the module defines or names itself.
const OWN_TYPES: &str =
    "Call Checker Fields Handlers None Option Result Self SetupError Some ToolResult";

struct Module {
    scope: TakenNames,
    types: String,
}

/// A type, and the expression that reads one from the `Fields` that `from` gives.
type FieldReader = (String, String);

fn unsigned(bytes: usize, from: &str) -> String {
    format!("usize::from(u{}::from_le_bytes({from}.bytes()))", 8 * bytes)
}

impl Module {
    fn member(&mut self, member: &StructMember, path: &[String]) -> FieldReader {
        let (mut name, mut read) =
            self.value(&member.storage, path, &format!("fields.at({})", member.offset));
        let flag = |offset: usize| format!("fields.at({}).flag()", member.flags_offset + offset);
        if member.flags() > 0 {
            (name, read) = (
                format!("Option<{name}>"),
                format!("if {} {{ Some({read}) }} else {{ None }}", flag(0)),
            );
        }
        if member.flags() > 1 {
            (name, read) = (
                format!("Option<{name}>"),
                format!("if {} {{ Some(None) }} else {{ ({read}).map(Some) }}", flag(1)),
            );
        }
        (name, read)
    }

    fn value(&mut self, storage: &Storage, path: &[String], from: &str) -> FieldReader {
        match storage {
            Storage::Boolean => ("bool".into(), format!("{from}.flag()")),
            Storage::Integer { bytes, is_signed } => {
                let name = format!("{}{}", if *is_signed { 'i' } else { 'u' }, 8 * bytes);
                (name.clone(), format!("{name}::from_le_bytes({from}.bytes())"))
            }
            Storage::Double => ("f64".into(), format!("f64::from_le_bytes({from}.bytes())")),
            Storage::Text(capacity) => {
                (format!("heapless::String<{capacity}>"), format!("{from}.text()"))
            }
            Storage::Array(capacity, item) => {
                let (name, read) = self.member(item, &[path, &["item".into()]].concat());
                let width = count_bytes(*capacity);
                let count =
                    unsigned(width, &format!("{from}.at({})", storage.unpadded_size() - width));
                let read = format!("{from}.list({count}, {}, |fields| {read})", item.stride());
                (format!("heapless::Vec<{name}, {capacity}>"), read)
            }
            Storage::Choice(strings) => {
                let name = self.scope.claim(&pascal(path));
                self.choice(&name, strings, storage.size());
                (name.clone(), format!("{name}::read({from})"))
            }
            Storage::Object(members) => self.object(members, path, pascal(path), from),
        }
    }

    fn choice(&mut self, name: &str, strings: &[String], bytes: usize) {
        let (mut scope, [mut variants, mut arms, mut texts]) =
            (TakenNames::new(KEYWORDS), [const { String::new() }; 3]);
        for (position, text) in strings.iter().enumerate() {
            let variant = scope.claim(&pascal(&words(text)));
            let pattern =
                if position + 1 < strings.len() { position.to_string() } else { "_".into() };
            _ = writeln!(variants, "    {variant},");
            _ = writeln!(arms, "            {pattern} => Self::{variant},");
            _ = writeln!(texts, "            Self::{variant} => \"{}\",", text.escape_default());
        }
        let position = unsigned(bytes, "fields");
        _ = write!(
            self.types,
            "\n#[derive(Clone, Copy, Debug, PartialEq, Eq)]\n{ALLOW}\npub enum {name} {{\n{variants}}}\n\n{ALLOW}\nimpl {name} {{\n    \
             /// The string that a call spells it with.\n    \
             pub fn as_str(self) -> &'static str {{\n        match self {{\n{texts}        }}\n    }}\n\n    \
             fn read(fields: Fields<'_>) -> Self {{\n        match {position} {{\n{arms}        }}\n    }}\n}}\n"
        );
    }

    fn object(
        &mut self,
        members: &[StructMember],
        path: &[String],
        name: String,
        from: &str,
    ) -> FieldReader {
        let name = self.scope.claim(&name);
        let (mut scope, [mut fields, mut reads]) =
            (TakenNames::new(KEYWORDS), [const { String::new() }; 2]);
        for member in members {
            let own = words(&member.name);
            let (field, (type_name, read)) =
                (scope.claim(&snake(&own)), self.member(member, &[path, &own].concat()));
            // Not a doc comment, whose code blocks would be run as tests.
            let notes = super::notes(member, &field);
            _ = write!(
                fields,
                "{}",
                if notes.is_empty() { notes } else { format!("    // {notes}\n") }
            );
            _ = writeln!(fields, "    pub {field}: {type_name},");
            _ = writeln!(reads, "            {field}: {read},");
        }
        _ = write!(
            self.types,
            "\n#[derive(Clone, Debug, PartialEq)]\n{ALLOW}\npub struct {name} {{\n{fields}}}\n\n{ALLOW}\nimpl {name} {{\n    \
             fn read(fields: Fields<'_>) -> Self {{\n        Self {{\n{reads}        }}\n    }}\n}}\n"
        );
        (name.clone(), format!("{name}::read({from})"))
    }
}

/// On each item, since a file that is included cannot have inner attributes.
const ALLOW: &str = "#[allow(missing_docs, non_camel_case_types, unused, clippy::all)]";

impl Firmware {
    /// The text of a Rust module for these tools.
    pub fn to_rust(&self) -> String {
        let mut module = Module { scope: TakenNames::new(OWN_TYPES), types: String::new() };
        let (mut variants, mut methods) = (TakenNames::new(KEYWORDS), TakenNames::new(KEYWORDS));
        let [mut calls, mut handlers, mut decodes, mut runs] = [const { String::new() }; 4];
        for (position, name, storage) in self.handled() {
            let (path, Storage::Object(members)) = (words(name), storage) else { continue };
            let (variant, method) = (variants.claim(&pascal(&path)), methods.claim(&snake(&path)));
            let (type_name, read) =
                module.object(members, &path, pascal(&path) + "Arguments", "fields");
            _ = writeln!(calls, "    // {}\n    {variant}({type_name}),", comment(&quote(name)));
            _ = writeln!(
                handlers,
                "    fn {method}(&mut self, arguments: {type_name}, result: &mut ToolResult<'_>);"
            );
            _ = writeln!(decodes, "            {position} => Some(Self::{variant}({read})),");
            _ = writeln!(
                runs,
                "            Self::{variant}(arguments) => handlers.{method}(arguments, result),"
            );
        }
        let rows = self
            .image
            .chunks(24)
            .map(|row| row.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>());
        let (image, [narrow, wide]) =
            (rows.collect::<Vec<_>>().join("\\\n    "), self.sizes.memory.map(|bytes| bytes / 8));
        let (features, call, result, types) =
            (self.features().join("\", \""), self.sizes.call, self.sizes.result, module.types);
        format!(
            include_str!("tools.rs.in"),
            allow = ALLOW,
            features = features,
            call = call,
            result = result,
            narrow = narrow,
            wide = wide,
            calls = calls,
            handlers = handlers,
            decodes = decodes,
            runs = runs,
            types = types,
            image = image,
        )
    }
}
