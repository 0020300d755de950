//! A header and a source file in C99, which are also valid C++.

use std::collections::BTreeMap;
use std::fmt::Write;

use argwall_core::image::decoding::count_bytes;

use super::Firmware;
use super::names::{TakenNames, comment, snake, words};
use crate::document::quote;
use crate::structs::{Storage, StructMember};

/// The keywords of C and C++, and the lower-case names that compilers and libcs make macros.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    char8_t char16_t char32_t class co_await co_return co_yield compl complex concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum errno explicit export extern false far float for friend goto i386 if \
    imaginary inline int int8_t int16_t int32_t int64_t interface linux long mutable namespace near new \
    noexcept noreturn not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast \
    stderr stdin stdout struct switch template this thread_local throw true try typedef typeid \
    typename typeof typeof_unqual uint8_t uint16_t uint32_t uint64_t union unix unsigned using virtual void \
    volatile wchar_t while xor xor_eq";

/// What every header defines, after the prefix.
const OWN_NAMES: &str = "id start run image dispatch memory h count image_size call_size result_size memory_size features laid_out";

/// The generated C.
#[derive(Clone, Debug)]
pub struct CFiles {
    /// The text of `PREFIX.h`.
    pub header: String,
    /// The text of `PREFIX.c`.
    pub source: String,
    /// The names that it gives each tool that has a handler.
    pub tools: BTreeMap<String, CNames>,
}

/// What the C for one value calls things.
#[derive(Clone, Debug, Default)]
pub struct CNames {
    /// For a tool's arguments, the handler; for a member, the field.
    pub name: String,
    /// For a member, the fields of its flags.
    pub flags: Vec<String>,
    /// The C type, or that of a string's characters.
    pub type_name: String,
    /// The same for each member, or for the item.
    pub inside: Vec<CNames>,
}

struct Header<'a> {
    prefix: &'a str,
    /// Every name at file scope, in lower case. So a constant never differs from a type by case alone.
    scope: TakenNames,
    types: String,
    /// What must hold of the compiler's layout.
    layout: Vec<String>,
}

fn unsigned(bytes: usize) -> String {
    format!("uint{}_t", 8 * bytes)
}

impl Header<'_> {
    fn claim(&mut self, words: &[String], last: &[&str]) -> String {
        let words: Vec<&str> =
            words.iter().map(String::as_str).chain(last.iter().copied()).collect();
        format!("{}_{}", self.prefix, self.scope.claim(&words.join("_")))
    }

    /// Declares the types of `storage`. Their names start with `path`, and a struct's ends in `last`.
    fn declare(&mut self, storage: &Storage, path: &[String], last: &[&str]) -> CNames {
        let mut inside = Vec::new();
        let type_name = match storage {
            Storage::Boolean => "bool".into(),
            Storage::Integer { bytes, is_signed } => {
                unsigned(*bytes)[usize::from(*is_signed)..].into()
            }
            Storage::Double => "double".into(),
            Storage::Text(_) => "char".into(),
            Storage::Choice(strings) => {
                let name = self.claim(path, last);
                _ = writeln!(self.types, "typedef {} {name};\nenum {{", unsigned(storage.size()));
                for text in strings {
                    let constant =
                        self.claim(&[path, &words(text)].concat(), &[]).to_ascii_uppercase();
                    _ = writeln!(self.types, "  {constant}, /* {} */", comment(&quote(text)));
                }
                self.types += "};\n\n";
                name
            }
            Storage::Array(capacity, item) => {
                let mut names = self.declare(&item.storage, path, &[last, &["item"]].concat());
                let (mut item_type, mut extent) = (names.type_name.clone(), extent(&item.storage));
                if item.is_nullable {
                    (names.name, names.flags) = ("value".into(), vec!["has_value".into()]);
                    let body = format!(
                        "  {item_type} value{extent};\n  bool has_value; /* False for null. */\n"
                    );
                    let sizes = (item.storage.size() + 1, item.stride());
                    item_type =
                        self.structure(path, &[last, &["entry"]].concat(), body, sizes, &[]);
                    extent.clear();
                }
                inside.push(names);
                let (width, end) = (count_bytes(*capacity), storage.unpadded_size());
                let body = format!(
                    "  {item_type} items[{capacity}]{extent};\n  {} count;\n",
                    unsigned(width)
                );
                self.structure(
                    path,
                    last,
                    body,
                    (end, storage.size()),
                    &[("count".into(), end - width)],
                )
            }
            Storage::Object(members) => {
                let mut scope = TakenNames::new(KEYWORDS);
                scope.claim("padding");
                for member in members {
                    let names =
                        self.declare(&member.storage, &[path, &words(&member.name)].concat(), &[]);
                    inside
                        .push(CNames { name: scope.claim(&snake(&words(&member.name))), ..names });
                }
                for (member, names) in members.iter().zip(&mut inside) {
                    let own = names.name.trim_end_matches('_');
                    let flags = [format!("has_{own}"), format!("{own}_is_null")];
                    names.flags =
                        flags[..member.flags()].iter().map(|flag| scope.claim(flag)).collect();
                }
                let (body, offsets) = fields(members, &inside);
                self.structure(
                    path,
                    last,
                    body,
                    (storage.unpadded_size(), storage.size()),
                    &offsets,
                )
            }
        };
        CNames { type_name, inside, ..CNames::default() }
    }

    /// The padding is spelt out, so that the size is the same where 64-bit values are aligned to 32.
    fn structure(
        &mut self,
        path: &[String],
        last: &[&str],
        mut body: String,
        (used, size): (usize, usize),
        offsets: &[(String, usize)],
    ) -> String {
        let name = self.claim(path, last);
        if size - used >= 4 || used == 0 {
            _ = writeln!(body, "  uint8_t padding[{}];", size - used);
        }
        _ = writeln!(self.types, "typedef struct {name} {{\n{body}}} {name};\n");
        self.layout.push(format!("sizeof({name}) == {size}"));
        self.layout
            .extend(offsets.iter().map(|(field, at)| format!("offsetof({name}, {field}) == {at}")));
        name
    }
}

/// What follows the name of a field.
fn extent(storage: &Storage) -> String {
    if let Storage::Text(_) = storage { format!("[{}]", storage.size()) } else { String::new() }
}

/// The lines of a struct, and where each field must lie.
fn fields(members: &[StructMember], names: &[CNames]) -> (String, Vec<(String, usize)>) {
    let (mut body, mut offsets) = (String::new(), Vec::new());
    for position in Storage::widest_first(members) {
        let (member, CNames { name, type_name, .. }) = (&members[position], &names[position]);
        let notes = super::notes(member, name);
        let notes = if notes.is_empty() { notes } else { format!(" /* {notes} */") };
        _ = writeln!(body, "  {type_name} {name}{};{notes}", extent(&member.storage));
        offsets.push((name.clone(), member.offset));
    }
    for (member, names) in members.iter().zip(names) {
        for (flag, at) in names.flags.iter().zip(member.flags_offset..) {
            // A field has the name that the flag would have had.
            let own = names.name.trim_end_matches('_');
            let is_usual = [format!("has_{own}"), format!("{own}_is_null")].contains(flag);
            let note = if is_usual { String::new() } else { format!(" /* For {}. */", names.name) };
            _ = writeln!(body, "  bool {flag};{note}");
            offsets.push((flag.clone(), at));
        }
    }
    (body, offsets)
}

impl Firmware {
    /// The C for these tools. `prefix`, an identifier, starts every name.
    pub fn to_c(&self, prefix: &str) -> CFiles {
        let mut header =
            Header { prefix, scope: TakenNames::new(""), types: String::new(), layout: Vec::new() };
        OWN_NAMES.split(' ').for_each(|name| _ = header.scope.claim(name));
        let (mut tools, [mut ids, mut cases]) = (BTreeMap::new(), [const { String::new() }; 2]);
        for (position, name, storage) in self.handled() {
            let path = words(name);
            let id = header.claim(&[&["id".into()], &path[..]].concat(), &[]).to_ascii_uppercase();
            let handler = header.claim(&[&["handle".into()], &path[..]].concat(), &[]);
            _ = writeln!(header.types, "/* The tool {}. */\n", comment(&quote(name)));
            let names = header.declare(storage, &path, &["arguments"]);
            let type_name = &names.type_name;
            _ = writeln!(
                header.types,
                "void {handler}(const {type_name} *arguments, argwall_result *result);\n"
            );
            _ = writeln!(ids, "  {id} = {position},");
            _ = writeln!(
                cases,
                "    case {id}:\n      {handler}((const {type_name} *)arguments, result);\n      break;"
            );
            tools.insert(name.to_owned(), CNames { name: handler, ..names });
        }
        let rows = self.image.chunks(16).map(|row| {
            format!("   {}\n", row.iter().map(|byte| format!(" 0x{byte:02x},")).collect::<String>())
        });
        let fill = |template: &str, parts: &[(&str, &str)]| {
            let [narrow, wide] = self.sizes.memory.map(|bytes| bytes.to_string());
            let text = (template
                .replace("@prefix@", prefix)
                .replace("@PREFIX@", &prefix.to_ascii_uppercase()))
            .replace("@features@", &self.features().join(","))
            .replace("@count@", &self.tools.len().to_string())
            .replace("@image_size@", &self.image.len().to_string())
            .replace("@call_size@", &self.sizes.call.to_string())
            .replace("@result_size@", &self.sizes.result.to_string())
            .replace("@narrow@", &narrow)
            .replace("@wide@", &wide);
            parts.iter().fold(text, |text, (name, part)| text.replacen(name, part, 1))
        };
        header.layout.push("sizeof(double) == 8".into());
        CFiles {
            // The users' text goes in last, so that nothing in it is taken for a placeholder.
            header: fill(
                include_str!("tools.h.in"),
                &[("@ids@", &ids), ("@types@", &header.types)],
            ),
            source: fill(
                include_str!("tools.c.in"),
                &[
                    ("@layout@", &header.layout.join(" &&\n    ")),
                    ("@cases@", &cases),
                    ("@image@", &rows.collect::<String>()),
                ],
            ),
            tools,
        }
    }
}
