//! Operations on strings. They work on UTF-8 bytes, which keeps character boundaries by itself.

use super::code::SubstringPlace;
use super::interpreter::Interpreter;
use super::place;
use super::value::kind;
use super::{Interruption, RuleValue, cost};
use crate::json::lex;
use crate::{Budget, Limit, pattern};

impl Interpreter<'_> {
    pub(super) fn count_characters(&mut self, text: RuleValue) -> Result<RuleValue, Interruption> {
        self.budget.spend(text.count().into())?;
        Ok(RuleValue::int(lex::count_characters(self.text(text)) as i64))
    }

    /// Copies `a` and then `b` to the heap, in lower case if asked.
    pub(super) fn join_texts(
        &mut self,
        a: RuleValue,
        b: RuleValue,
        lower: bool,
    ) -> Result<RuleValue, Interruption> {
        let (used, free) = self.heap.split_at_mut_checked(self.top).ok_or(Limit::Image)?;
        let (a, b) = (self.sources.text(a, used), self.sources.text(b, used));
        let length = a.len().saturating_add(b.len());
        self.budget.spend(length as u64)?;
        let room: &mut [u8] = bytemuck::try_cast_slice_mut(free).unwrap_or_default();
        let room = room.get_mut(..length).ok_or(Limit::Workspace)?;
        let (first, second) = room.split_at_mut_checked(a.len()).ok_or(Limit::Workspace)?;
        for (room, text) in [(first, a), (second, b)] {
            room.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
        }
        if lower {
            room.make_ascii_lowercase();
        }
        let start = self.top * 4;
        u32::try_from(start.saturating_add(length)).map_err(|_| Limit::Workspace)?;
        self.top += length.div_ceil(4);
        Ok(RuleValue::at(kind::TEXT, place::HEAP, start as u32, length as u32))
    }

    /// `startsWith`, `endsWith`, `contains` or `matches`.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn search(
        &mut self,
        operation: SubstringPlace,
        text: RuleValue,
        part: RuleValue,
    ) -> Result<bool, Limit> {
        let (used, free) = self.heap.split_at_mut_checked(self.top).ok_or(Limit::Image)?;
        let (text, part) = (self.sources.text(text, used), self.sources.text(part, used));
        match operation {
            SubstringPlace::Matches => pattern::is_match(part, text, free, self.budget),
            SubstringPlace::Contains | SubstringPlace::StartsWith | SubstringPlace::EndsWith
                if part.len() > text.len() =>
            {
                Ok(false)
            }
            SubstringPlace::Contains => Ok(find(text, part, self.budget)?.is_some()),
            SubstringPlace::StartsWith | SubstringPlace::EndsWith => {
                self.budget.spend(cost::bytes(part.len()))?;
                Ok(if operation == SubstringPlace::EndsWith {
                    text.ends_with(part)
                } else {
                    text.starts_with(part)
                })
            }
        }
    }
}

/// Where `part` first starts in `text`. It is paid for afterwards, by the bytes up to its end.
pub(super) fn find(text: &[u8], part: &[u8], budget: &mut Budget) -> Result<Option<usize>, Limit> {
    if part.len() > text.len() {
        return Ok(None);
    }
    let found = cfg_select! {
        target_os = "none" => { find_by_hash(text, part, budget)? }
        _ => { memchr::memmem::find(text, part) }
    };
    budget.spend(cost::PARSED_BYTE * found.map_or(text.len(), |at| at + part.len()) as u64)?;
    Ok(found)
}

/// The search for devices, which is small and links no panic. A rolling hash picks the places to
/// compare, so the work is linear unless hashes collide.
#[cfg(any(test, target_os = "none"))]
fn find_by_hash(text: &[u8], part: &[u8], budget: &mut Budget) -> Result<Option<usize>, Limit> {
    const BASE: u32 = 0x0100_0193;
    let roll = |hash: u32, byte: u8| hash.wrapping_mul(BASE).wrapping_add(byte.into());
    let (mut wanted, mut window, mut weight) = (0, 0, 1);
    for (&sought, &seen) in part.iter().zip(text) {
        (wanted, window, weight) = (roll(wanted, sought), roll(window, seen), roll(weight, 0));
    }
    let mut rest = text;
    loop {
        if window == wanted {
            budget.spend(cost::bytes(part.len()))?;
            if rest.starts_with(part) {
                return Ok(Some(text.len() - rest.len()));
            }
        }
        let (Some(&entering), [leaving, after @ ..]) = (rest.get(part.len()), rest) else {
            return Ok(None);
        };
        window = roll(window, entering).wrapping_sub(weight.wrapping_mul((*leaving).into()));
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_for_devices_agrees_with_std() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |longest| -> String {
            (0..random.usize(..longest)).map(|_| ['a', 'b', 'é'][random.usize(..3)]).collect()
        };
        for _ in 0..5000 {
            let (text, part) = (word(20), word(5));
            let found = find_by_hash(text.as_bytes(), part.as_bytes(), &mut Budget::new(1000));
            assert_eq!(found, Ok(text.find(&part)), "{part} in {text}");
        }
    }
}
