//! The commonest rules without the machine: one comparison of fields, literals and totals.
//!
//! It knows only strings and short ints that passed the schema. On meeting anything else it gives
//! up, and the machine reads the same fields again and pays for them. Its layout is in
//! [`code::side`](super::code::side).

use core::cmp::Ordering;

use super::code::{Program, admits, side, split_name};
use super::interpreter::Sources;
use super::value::{SHORT_INT, short_int};
use super::{RuleInputs, cost};
use crate::json::lex::same_bytes;
use crate::json::{Json, TextLocation, Token, Type, mark};

enum Comparand<'a> {
    Int(i64),
    Text(&'a [u8]),
}

/// The answer and its cost in steps, if the program has a shortcut that applies.
#[inline]
pub(super) fn compare(program: &[u8], inputs: &RuleInputs<'_>) -> Option<(bool, u64)> {
    let pool = Program::read(program)?.pool;
    let [orders @ 1..=u8::MAX, ahead @ ..] = pool else { return None };
    let sources = Sources { inputs, pool };
    let mut reader = ShortcutReader { ahead, steps: 2 * cost::INSTRUCTION };
    let order = match (reader.side(sources)?, reader.side(sources)?) {
        (Comparand::Int(a), Comparand::Int(b)) => a.cmp(&b),
        (Comparand::Text(a), Comparand::Text(b)) => {
            reader.steps += cost::bytes(a.len().min(b.len()));
            if same_bytes(a, b) { Ordering::Equal } else { a.cmp(b) }
        }
        _ => return None,
    };
    Some((admits(*orders, order), reader.steps))
}

struct ShortcutReader<'a> {
    ahead: &'a [u8],
    steps: u64,
}

impl<'a> ShortcutReader<'a> {
    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.ahead.split_off_first().copied()
    }

    #[inline(always)]
    fn name(&mut self) -> Option<&'a [u8]> {
        let (name, rest) = split_name(self.ahead)?;
        self.ahead = rest;
        Some(name)
    }

    #[inline(always)]
    fn side(&mut self, sources: Sources<'a>) -> Option<Comparand<'a>> {
        let form = self.byte()?;
        if form == side::TEXT {
            return self.name().map(Comparand::Text);
        }
        if form == side::INT {
            return Some(Comparand::Int(i64::from_le_bytes(self.name()?.try_into().ok()?)));
        }
        let json = sources.document(self.byte()?);
        let token = self.follow(json, json.tokens.first()?)?;
        match form {
            side::FIELD if is_sound(token, Type::String) => Some(Comparand::Text(json.text(token))),
            side::FIELD => self.int(json, token).map(Comparand::Int),
            _ => {
                let (total, steps) = total(json, token, self.name()?)?;
                self.steps += steps;
                Some(Comparand::Int(total))
            }
        }
    }

    #[inline(always)]
    fn follow(&mut self, json: &Json<'a>, mut token: &'a Token) -> Option<&'a Token> {
        for _ in 0..self.byte()? {
            if !is_sound(token, Type::Object) {
                return None;
            }
            self.steps += cost::VISIT + cost::SIBLING * u64::from(token.len);
            token = member(json, token, self.name()?)?;
        }
        Some(token)
    }

    #[inline(always)]
    fn int(&mut self, json: &Json<'_>, token: &Token) -> Option<i64> {
        let is_short = token.has(mark::PLAIN) && token.len <= SHORT_INT;
        self.steps += u64::from(token.len);
        (is_short && is_sound(token, Type::Number)).then(|| short_int(json.text(token)))
    }
}

/// The member called `name`, unless its key had escapes or it is a default.
#[inline(never)]
fn member<'a>(json: &Json<'a>, object: &Token, name: &[u8]) -> Option<&'a Token> {
    let mut token = json.tokens.get(object.start as usize)?;
    loop {
        if token.key_len as usize == name.len()
            && TextLocation::of(token.flags >> mark::KEY_SHIFT) == TextLocation::Input
            && same_bytes(json.input.get(token.key_start as usize..)?.get(..name.len())?, name)
        {
            return Some(token);
        }
        token = json.tokens.get(token.next.index())?;
    }
}

/// The sum over the items of `list` of one field, or of the product of two, and its cost.
#[inline(never)]
fn total<'a>(json: &Json<'a>, list: &Token, factors: &'a [u8]) -> Option<(i64, u64)> {
    if !is_sound(list, Type::Array) {
        return None;
    }
    let (mut sum, mut steps, mut next) = (0_i64, 0, list.first_child());
    while let Some(item) = json.tokens.get(next.index()) {
        let mut reader = ShortcutReader { ahead: factors, steps: steps + cost::INSTRUCTION };
        let first = reader.follow(json, item)?;
        let mut term = reader.int(json, first)?;
        if !reader.ahead.is_empty() {
            let second = reader.follow(json, item)?;
            term = term.checked_mul(reader.int(json, second)?)?;
        }
        (sum, steps, next) = (sum.checked_add(term)?, reader.steps, item.next);
    }
    Some((sum, steps))
}

#[inline(always)]
fn is_sound(token: &Token, kind: Type) -> bool {
    token.flags & (mark::TYPE | mark::FAULTY) == kind as u32
}
