//! Lookups whose keys come from rules or lists. Their records cannot all be asked for at once, so
//! the host holds them and goes through the lookups in order. For each it writes the key, fetches
//! the records, and has each one judged. Every context has the records of the earlier lookups.

use super::lookup_value;
use crate::check::fields::Selection;
use crate::check::{Check, Context, select_first};
use crate::image::layout::{LookupRecord, Ref, Segment};
use crate::json::{TokenId, Type, write};
use crate::problem::{Code, ProblemRecord};
use crate::rule::RuleOutcome;
use crate::rule::extended::WantedValue;
use crate::stage::{Refusal, Stage};
use crate::tool_policy::LookupKey;
use crate::{Limit, Sink};

fn is_star(segment: &Segment) -> bool {
    !segment.name.is_some()
}

impl Check<'_> {
    /// Writes the key of the lookup at `index` as JSON. With `None`, the call is refused.
    pub fn write_lookup_key(
        &mut self,
        index: usize,
        context: &Context<'_>,
        out: &mut dyn FnMut(&[u8]),
    ) -> Option<LookupKey> {
        let key = self.lookup_key(index, context, out);
        if key == Ok(LookupKey::Absent) {
            self.policy_state.unasked |= 1_u8.unbounded_shl(index as u32);
        }
        self.unless_refused(key)
    }

    /// Writes the arguments for the tool that answers the lookup at `index`. The last of the
    /// context's records is the key, which is that of `item` if there is a list. With `None`, the
    /// call is refused.
    pub fn write_lookup_arguments(
        &mut self,
        index: usize,
        item: Option<usize>,
        context: &Context<'_>,
        out: &mut dyn FnMut(&[u8]),
    ) -> Option<()> {
        let written = self.eval.tool.staged_records(index).ok_or(Refusal::Uncompiled).and_then(
            |(lookup, staged)| match self.write_json(lookup, staged.arguments, context, out)? {
                (RuleOutcome::Holds, b'{') => Ok(()),
                _ => Err(self.not_found(lookup, item)),
            },
        );
        self.unless_refused(written)
    }

    /// Refuses the call, and gives `None`, unless the last of the context's records is there and
    /// visible. It is that of the lookup at `index`, or of its `item`.
    pub fn judge_lookup_record(
        &mut self,
        index: usize,
        item: Option<usize>,
        context: &Context<'_>,
    ) -> Option<()> {
        let judged = self.eval.tool.staged_records(index).ok_or(Refusal::Uncompiled).and_then(
            |(lookup, _)| match self.is_found(lookup, context, self.policy_state.unasked) {
                true => Ok(()),
                false => Err(self.not_found(lookup, item)),
            },
        );
        self.unless_refused(judged)
    }

    /// Says that every record has been judged, so that [`run`](Self::run) may go on to the rules.
    /// A list's record is an array.
    pub fn end_lookups(&mut self) {
        self.policy_state.are_records_judged = true;
    }

    fn unless_refused<T>(&mut self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.stage = Stage::Refused(refusal)).ok()
    }

    fn lookup_key(
        &mut self,
        index: usize,
        context: &Context<'_>,
        mut out: &mut dyn FnMut(&[u8]),
    ) -> Result<LookupKey, Refusal> {
        let tool = self.eval.tool;
        let (lookup, staged) = tool.staged_records(index).ok_or(Refusal::Uncompiled)?;
        if staged.key.is_some() {
            return match self.write_json(lookup, staged.key, context, out)? {
                (RuleOutcome::Holds, b'[') => Ok(LookupKey::Each),
                // It reads a record that was not asked for, or gives null.
                (RuleOutcome::Skipped, _) | (RuleOutcome::Holds, b'n') => Ok(LookupKey::Absent),
                (RuleOutcome::Holds, _) => Ok(LookupKey::One),
                (RuleOutcome::Fails | RuleOutcome::Error(_), _) => {
                    Err(self.not_found(lookup, None))
                }
            };
        }
        let (json, path) = (self.eval.tape.json(), tool.image.list::<Segment>(lookup.by)?);
        if !path.iter().any(is_star) {
            let value = lookup_value(tool, &json, lookup);
            value.into_iter().for_each(|value| write::value(json.value(value), &mut out));
            return Ok(value.map_or(LookupKey::Absent, |_| LookupKey::One));
        }
        let mut before = "[";
        let walked = self.each_item(path, |_, key| {
            out.text(core::mem::replace(&mut before, ","));
            match key {
                Some(key) => write::value(json.value(key), &mut out),
                None => out.text("null"),
            }
        });
        out.text(if before == "[" { "[]" } else { "]" });
        match walked {
            Ok(true) => Ok(LookupKey::Each),
            Ok(false) => Ok(LookupKey::Absent),
            Err(value) => Err(self.not_found_at(lookup, value)),
        }
    }

    /// Runs one of a lookup's programs. Gives its outcome, and the first byte of its JSON.
    fn write_json(
        &mut self,
        lookup: &LookupRecord,
        program: Ref,
        context: &Context<'_>,
        out: &mut dyn FnMut(&[u8]),
    ) -> Result<(RuleOutcome, u8), Limit> {
        let mut first = None;
        let sink = &mut |piece: &[u8]| {
            first = first.or(piece.first().copied());
            out(piece);
        };
        let (programs, unasked) = ((program, lookup.allowance), self.policy_state.unasked);
        let outcome = self.run_for_output(programs, context, unasked, WantedValue::Json(sink))?;
        Ok((outcome, first.unwrap_or(0)))
    }

    /// Gives `visit` each item under the last `*` of `path`, and its key unless it has none. Says
    /// whether there is a list at all. A value that is not the container that the path expects could
    /// hide a key from its lookup, and is the error.
    fn each_item(
        &self,
        path: &[Segment],
        mut visit: impl FnMut(TokenId, Option<TokenId>),
    ) -> Result<bool, TokenId> {
        let json = self.eval.tape.json();
        let item_level = path.iter().rposition(is_star).map_or(0, |star| star + 1);
        let (mut selection, mut has_list) = (Selection::new(self.eval.image(), path), false);
        let mut open = None;
        while let Some((id, level)) = selection.next(&json, &mut 0) {
            let (token, segment) = (json.token(id), path.get(level));
            // Many tools take one string or a list of them.
            let stands_for_list =
                level + 1 == path.len() && level + 1 == item_level && !token.is_container();
            has_list |= segment.is_some_and(is_star) && token.kind() != Type::Null;
            if level == item_level || stands_for_list && token.kind() != Type::Null {
                open.replace((id, None)).into_iter().for_each(|(item, key)| visit(item, key));
            }
            match (segment, token.kind()) {
                (_, Type::Null) => {}
                (None, _) => open = open.map(|(item, _)| (item, Some(id))),
                _ if stands_for_list => open = Some((id, Some(id))),
                (Some(segment), Type::Object) if !is_star(segment) => {}
                (Some(segment), Type::Array) if segment.is_for_arrays() => {}
                _ => return Err(id),
            }
        }
        open.into_iter().for_each(|(item, key)| visit(item, key));
        Ok(has_list)
    }

    fn not_found(&mut self, lookup: &LookupRecord, item: Option<usize>) -> Refusal {
        let path = self.eval.image().list(lookup.by).unwrap_or_default();
        let (mut value, _) = select_first(self.eval.image(), &self.eval.tape.json(), path);
        if let Some(wanted) = item.filter(|_| path.iter().any(is_star)) {
            let mut place = 0;
            _ = self.each_item(path, |item, key| {
                value = if place == wanted { key.unwrap_or(item) } else { value };
                place += 1;
            });
        }
        self.not_found_at(lookup, value)
    }

    fn not_found_at(&mut self, lookup: &LookupRecord, value: TokenId) -> Refusal {
        self.eval.problems.only(ProblemRecord::new(Code::NotFound, value, lookup.name));
        Refusal::NotFound
    }
}

impl Segment {
    /// Whether it is a `*` or an index.
    fn is_for_arrays(&self) -> bool {
        is_star(self) || self.index.get() != crate::image::layout::ANY_CHILD
    }
}
