//! Advice for a field that was sent at the wrong level, or inside the text of another.
//!
//! It follows the schema again from its root, and only so far: what it misses costs a sentence.

use super::path;
use super::problem::ProblemLine;
use crate::image::layout::{Applicator, Branch, Items, Members, Ref, Union, types};
use crate::image::{Image, NameTable};
use crate::json::{Token, TokenId, Type, lex, mark, write};
use crate::verdict::Verdict;
use crate::{Buffer, Sink};

/// The most schemas of one value, members of one object and levels that are looked at.
const MOST_SCHEMAS: usize = 24;
const MOST_MEMBERS: usize = 64;
const MOST_LEVELS: usize = 8;
/// The most bytes of text that are searched for one missing field.
const MOST_BYTES: usize = 1 << 18;

/// The schemas that may apply to one value.
struct Applying<'a> {
    image: Image<'a>,
    nodes: heapless::Vec<Ref, MOST_SCHEMAS>,
}

impl<'a> Applying<'a> {
    /// `nodes`, and what they apply to the same value.
    fn of(image: Image<'a>, nodes: impl Iterator<Item = Ref>) -> Self {
        let mut all = Self { image, nodes: heapless::Vec::new() };
        nodes.for_each(|node| _ = all.nodes.push(node));
        let mut next = 0;
        while let Some(Ok(node)) = all.nodes.get(next).map(|&node| image.node(node)) {
            next += 1;
            for keyword in node.applicators {
                if keyword.code == Applicator::AllOf as u8 {
                    _ = all.nodes.push(keyword.operand);
                } else if [Applicator::AnyOf as u8, Applicator::OneOf as u8].contains(&keyword.code)
                {
                    let union = image.record::<Union>(keyword.operand);
                    let branches = union.and_then(|union| image.list::<Branch>(union.branches));
                    let branches = branches.unwrap_or_default().iter().take(MOST_SCHEMAS);
                    branches.for_each(|branch| _ = all.nodes.push(branch.node));
                }
            }
        }
        all
    }

    fn at(verdict: &Verdict<'a>, value: TokenId) -> Self {
        let (image, json) = (verdict.tool.image, &verdict.json);
        let lineage = write::Lineage::new(json.value(value));
        let root = Some(verdict.tool.record.root).filter(|_| lineage.len() <= MOST_LEVELS);
        let levels = 0..lineage.len().min(MOST_LEVELS);
        levels.fold(Self::of(image, root.into_iter()), |outer, level| {
            lineage.step(level).key_bytes().map_or_else(|| outer.item(), |key| outer.member(key))
        })
    }

    fn operands(&self, applicator: Applicator) -> impl Iterator<Item = Ref> {
        let nodes = self.nodes.iter().filter_map(|&node| self.image.node(node).ok());
        let keywords = nodes.flat_map(|node| node.applicators);
        keywords
            .filter(move |keyword| keyword.code == applicator as u8)
            .map(|keyword| keyword.operand)
    }

    fn tables(&self) -> impl Iterator<Item = NameTable<'a>> {
        self.operands(Applicator::Members).filter_map(|at| {
            let members = self.image.record::<Members>(at).ok()?;
            self.image.names(members.properties).ok().filter(|_| members.declares != 0)
        })
    }

    fn declares(&self, name: &[u8]) -> bool {
        self.tables().any(|table| table.find(name).is_some())
    }

    fn member(&self, name: &[u8]) -> Self {
        Self::of(self.image, self.tables().filter_map(|table| Some(table.find(name)?.1.operand)))
    }

    fn item(&self) -> Self {
        let items = self.operands(Applicator::Items).filter_map(|at| self.image.record(at).ok());
        Self::of(self.image, items.map(|items: &Items| items.rest).filter(|rest| rest.is_some()))
    }

    /// What leads from this value to a member called `name`, if it or its items declare one.
    fn step_to(&self, name: &[u8]) -> Option<&'static str> {
        if self.declares(name) { Some("") } else { self.item().declares(name).then_some("[0]") }
    }
}

impl ProblemLine<'_, '_> {
    /// For an unknown field, says where it or what it holds belongs. False if that is not known.
    pub(super) fn write_where_it_belongs(&self, out: &mut Buffer<'_>) -> bool {
        let (verdict, json) = (self.verdict, &self.verdict.json);
        let sent = json.token(self.record.value);
        let (object, key) = (sent.parent, json.key(sent));
        let here = Applying::at(verdict, object);
        if is_wrapper(verdict, sent, &here) {
            out.text(" Send the fields that it holds ");
            write_level(verdict, object, out);
            out.text(", with nothing around them.");
            return true;
        }
        let mut found = 0;
        let entries = here.tables().flat_map(|table| table.entries).take(4 * MOST_MEMBERS);
        for entry in entries {
            let admits = here.image.node(entry.operand).map_or(0, |node| node.head.admits);
            if admits & (types::OBJECT | types::ARRAY) == 0 || found == 3 {
                continue;
            }
            let wrapper = here.image.text(entry.name);
            let Some(step) = Applying::of(here.image, [entry.operand].into_iter()).step_to(key)
            else {
                continue;
            };
            out.text(if found == 0 { " It belongs one level down: send it as " } else { " or " });
            write_nested(verdict, object, (wrapper, step, key), out);
            found += 1;
        }
        let outer = json.ancestors(object).find(|&id| json.token(id).kind() == Type::Object);
        if found == 0
            && let Some(outer) = outer.filter(|&outer| lacks(verdict, outer, key))
            && Applying::at(verdict, outer).declares(key)
        {
            out.text(" Send it ");
            write_level(verdict, outer, out);
            found = 1;
        }
        out.text(if found > 0 { "." } else { "" });
        found > 0
    }

    /// For a missing field, says what was sent in its place, unless another problem tells.
    pub(super) fn write_where_it_went(&self, name: &[u8], out: &mut Buffer<'_>) {
        let (verdict, json, object) = (self.verdict, &self.verdict.json, self.record.value);
        let mut bytes_left = MOST_BYTES;
        for (id, sent) in json.children(object).take(MOST_MEMBERS) {
            let (key, is_unexplained) = (json.key(sent), !sent.has(mark::DECLARED | mark::FAULTY));
            if sent.kind() == Type::String {
                let text = json.text(sent);
                // A tag that leaked comes after the text that was meant.
                let end = text.get(text.len().saturating_sub(bytes_left)..).unwrap_or_default();
                bytes_left -= end.len();
                if has_tag_of(end, name, key) {
                    out.text(" It ended up inside the text of ");
                    path::write_readable(verdict, id, &[], None, out);
                    return out
                        .text(", as a tag. End that text before the tag, and send both fields.");
                }
            }
            if !is_unexplained {
                continue;
            }
            if sent.kind() == Type::Object && !lacks(verdict, id, name) {
                out.text(" It was sent inside ");
                path::write_readable(verdict, id, &[], None, out);
                out.text("; send it ");
                write_level(verdict, object, out);
                return out.text(".");
            }
            if let Some(step) = Applying::at(verdict, object).member(name).step_to(key) {
                out.text(" Its fields go inside it, as in ");
                write_nested(verdict, object, (name, step, key), out);
                return out.text(".");
            }
        }
    }
}

/// A huge object is not searched.
fn lacks(verdict: &Verdict<'_>, object: TokenId, name: &[u8]) -> bool {
    let mut members = verdict.json.children(object).take(MOST_MEMBERS);
    !members.any(|(_, member)| verdict.json.has_key(member, name))
}

/// Whether `sent` holds, as members or as text, a field that its own object declares and lacks.
fn is_wrapper(verdict: &Verdict<'_>, sent: &Token, here: &Applying<'_>) -> bool {
    let json = &verdict.json;
    let is_wanted = |name: &[u8]| here.declares(name) && lacks(verdict, sent.parent, name);
    match sent.kind() {
        Type::Object => {
            let first = Some(sent.first_child());
            let members = core::iter::successors(first, |&id| Some(json.token(id).next));
            let mut members = members.take_while(|&id| id != TokenId::NONE).take(MOST_MEMBERS);
            members.any(|id| is_wanted(json.key(json.token(id))))
        }
        // The first name of `{"a": 1}`, `{'a': 1}` or `a=1`.
        Type::String => {
            let text = json.text(sent);
            let text = text.get(..256).unwrap_or(text);
            let end = text.iter().position(|byte| matches!(byte, b':' | b'='));
            let name = end.and_then(|end| text.get(..end)).unwrap_or_default();
            let starts_object = lex::skip_space(name, &mut 0) == b'{';
            let name = name.trim_ascii().strip_prefix(b"{").unwrap_or(name);
            (starts_object || end.and_then(|end| text.get(end)) == Some(&b'='))
                && is_wanted(unquoted(name))
        }
        _ => false,
    }
}

fn unquoted(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        [b'"' | b'\'', inner @ .., b'"' | b'\''] => inner,
        text => text,
    }
}

/// Whether the text of the field `holder` has `<parameter name="name">`, `<parameter=name>`, or
/// `<name>` after `</holder>`: the forms in which models write calls before a client parses them.
fn has_tag_of(text: &[u8], name: &[u8], holder: &[u8]) -> bool {
    let mut is_closed = false;
    text.contains(&b'<')
        && text.split(|&byte| byte == b'<').skip(1).any(|rest| {
            let mut parts = rest.splitn(2, |&byte| byte == b'>');
            let (Some(tag), Some(_)) = (parts.next(), parts.next()) else { return false };
            is_closed |= tag.strip_prefix(b"/") == Some(holder);
            let mut parts = tag.splitn(2, |&byte| byte == b'=');
            match (parts.next(), parts.next()) {
                (Some(start), Some(value)) => {
                    let value = value.trim_ascii().split(u8::is_ascii_whitespace).next();
                    start.windows(9).any(|word| word == b"parameter")
                        && value.is_some_and(|value| unquoted(value) == name)
                }
                _ => is_closed && tag == name,
            }
        })
}

fn write_level(verdict: &Verdict<'_>, object: TokenId, out: &mut Buffer<'_>) {
    if object == TokenId::ROOT {
        return out.text("at the top level");
    }
    out.text("directly in ");
    path::write_readable(verdict, object, &[], None, out);
}

fn write_nested(
    verdict: &Verdict<'_>,
    object: TokenId,
    (wrapper, step, key): (&[u8], &str, &[u8]),
    out: &mut Buffer<'_>,
) {
    path::write_readable(verdict, object, &[], Some(wrapper), out);
    out.text(step);
    path::write_key(key, false, out);
}
