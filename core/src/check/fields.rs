//! The policy's paths into the arguments: which values a path selects, and which paths hold a value.

use crate::eval::Evaluator;
use crate::image::layout::{ANY_CHILD, ANY_ITEM, Field, Segment};
use crate::image::{Image, Tool};
use crate::json::{Json, Token, TokenId, Type, mark, widen};
use crate::{Limit, steps};

#[inline]
pub(super) fn leads_to(
    segment: &Segment,
    image: Image<'_>,
    json: &Json<'_>,
    token: &Token,
) -> bool {
    match (token.has(mark::MEMBER), segment.name.is_some(), segment.index.get()) {
        (_, false, ANY_CHILD) | (false, _, ANY_ITEM) => true,
        (true, named, _) => named && json.has_key(token, image.text(segment.name)),
        (false, _, index) => index == widen(token.key_start),
    }
}

/// Stands for a field's hint among its flags.
pub(crate) const HAS_HINT: u8 = 0x80;

/// Of the policy's fields that have any of `flags`, the innermost that is `value`, or its member
/// `absent`, or that holds it. The first wins a tie.
pub(crate) fn field_around<'a>(
    (tool, json): (Tool<'a>, &Json<'_>),
    value: TokenId,
    absent: Option<&[u8]>,
    flags: u8,
) -> Option<&'a Field> {
    let fields: &[Field] = tool.image.list(tool.policy().ok()?.fields).ok()?;
    let depth = if fields.is_empty() { 0 } else { json.ancestors(value).count() };
    let (mut innermost, mut shortest) = (None, 0);
    'fields: for field in fields {
        let hint = if field.hint.is_some() { HAS_HINT } else { 0 };
        let Ok(whole) = tool.image.list::<Segment>(field.path) else { continue };
        let mut path = whole;
        if let (Some(name), [parents @ .., last]) = (absent, whole)
            && parents.len() == depth
            && tool.image.text(last.name) == name
        {
            path = parents;
        }
        if (field.flags | hint) & flags == 0 || whole.len() < shortest || path.len() > depth {
            continue;
        }
        let mut token = json.token(value);
        for level in (0..depth).rev() {
            if path.get(level).is_some_and(|segment| !leads_to(segment, tool.image, json, token)) {
                continue 'fields;
            }
            token = json.token(token.parent);
        }
        (innermost, shortest) = (Some(field), whole.len() + 1);
    }
    innermost
}

/// The innermost field around `value` that has any of `flags`.
pub(super) fn nearest<'a>(
    eval: &mut Evaluator<'a>,
    value: TokenId,
    flags: u8,
) -> Result<Option<&'a Field>, Limit> {
    let count = eval.image().list::<Field>(eval.tool.policy()?.fields)?.len();
    if count == 0 {
        return Ok(None);
    }
    let json = eval.tape.json();
    eval.budget.spend(steps::field_search(count, json.ancestors(value).count()))?;
    Ok(field_around((eval.tool, &json), value, None, flags))
}

/// Walks the values along a path, each before those inside it, with no stack.
#[cfg(any(feature = "guards", feature = "rules"))]
pub(crate) struct Selection<'a> {
    image: Image<'a>,
    path: &'a [Segment],
    /// The value given last, and how many segments lead to it.
    at: Option<(TokenId, usize)>,
}

#[cfg(any(feature = "guards", feature = "rules"))]
impl<'a> Selection<'a> {
    pub(crate) fn new(image: Image<'a>, path: &'a [Segment]) -> Self {
        Self { image, path, at: None }
    }

    /// The next value on the way, with its level. The path selects those whose level is its length.
    /// Each token passed over adds to `visited`.
    pub(crate) fn next(&mut self, json: &Json<'_>, visited: &mut u64) -> Option<(TokenId, usize)> {
        let Some((mut id, mut level)) = self.at else {
            return Some(*self.at.insert((TokenId::ROOT, 0)));
        };
        let mut descend = level < self.path.len();
        loop {
            let token = json.token(id);
            let (parent, mut candidate) =
                if descend { (id, token.first_child()) } else { (token.parent, token.next) };
            level += usize::from(descend);
            let segment = self.path.get(level.checked_sub(1)?)?;
            // A name or an index selects one child at most.
            let is_spent = !descend && (segment.name.is_some() || segment.index.get() < ANY_ITEM);
            while candidate != TokenId::NONE && !is_spent {
                *visited += 1;
                if leads_to(segment, self.image, json, json.token(candidate)) {
                    return Some(*self.at.insert((candidate, level)));
                }
                candidate = json.token(candidate).next;
            }
            (id, level, descend) = (parent, level - 1, false);
        }
    }
}

/// The deepest value along `path` before any wildcard, and the segments that are left after it.
pub(crate) fn select_first<'a>(
    image: Image<'a>,
    json: &Json<'_>,
    path: &'a [Segment],
) -> (TokenId, &'a [Segment]) {
    let (mut id, mut rest) = (TokenId::ROOT, path);
    while let [segment, after @ ..] = rest {
        let child = match json.token(id).kind() {
            Type::Object if segment.name.is_some() => json.member(id, image.text(segment.name)),
            Type::Array => {
                json.children(id).nth(segment.index.get() as usize).map(|(item, _)| item)
            }
            _ => None,
        };
        let Some(child) = child else { break };
        (id, rest) = (child, after);
    }
    (id, rest)
}

#[cfg(any(feature = "guards", feature = "rules"))]
impl super::Check<'_> {
    /// Calls `visit` on each value along `path`, with how many segments are left after it.
    pub(super) fn along(
        &mut self,
        path: crate::image::layout::Ref,
        mut visit: impl FnMut(&mut Self, TokenId, usize) -> Result<(), Limit>,
    ) -> Result<(), Limit> {
        let path: &[Segment] = self.eval.image().list(path)?;
        #[cfg(feature = "recursive-guards")]
        if let [only] = path
            && only.index.get() == crate::image::layout::RECURSIVE_PATH
        {
            return self.along_recursive(only.name, &mut visit);
        }
        let mut selection = Selection::new(self.eval.image(), path);
        loop {
            let mut visited = 1;
            let next = selection.next(&self.eval.tape.json(), &mut visited);
            self.eval.budget.spend(steps::ASSERT * visited)?;
            let Some((id, level)) = next else { return Ok(()) };
            visit(self, id, path.len() - level)?;
        }
    }
}
