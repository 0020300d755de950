//! Refuses members that a server could read otherwise than the policy does.

use super::Check;
use crate::image::layout::{Ref, Watched, watched_flag};
use crate::json::lex::characters;
use crate::json::{TokenId, Type, mark};
use crate::problem::{Code, ProblemRecord};
use crate::{Limit, steps};

impl Check<'_> {
    /// For each member that the policy reads: an undeclared key that a lenient decoder would take
    /// for it, and the text `"null"` where that could become null.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn refuse_ambiguous_members(&mut self) -> Result<(), Limit> {
        let image = self.eval.image();
        for watched in image.list::<Watched>(self.eval.tool.policy()?.watched)? {
            let may_spell_null = watched.flags & watched_flag::MAY_SPELL_NULL != 0;
            // The one-pass check accepts no undeclared key of a tool with watched members.
            if !self.evaluated && !may_spell_null {
                continue;
            }
            let ignores_separators = watched.flags & watched_flag::IGNORES_SEPARATORS != 0;
            let (name, lower, upper) =
                (image.blob(watched.name)?, image.blob(watched.lower)?, image.blob(watched.upper)?);
            self.along(watched.parent, |check, object, left| {
                let (eval, sees_undeclared) = (&mut check.eval, check.evaluated);
                let mut member =
                    if left == 0 { eval.tape.token(object).first_child() } else { TokenId::NONE };
                while member != TokenId::NONE {
                    let (token, json) = (*eval.tape.token(member), eval.tape.json());
                    let (key, record) =
                        (json.key(&token), ProblemRecord::new(Code::Ambiguous, member, Ref::NONE));
                    eval.budget.spend(steps::ASSERT + 2 * key.len() as u64)?;
                    if token.flags & (mark::MEMBER | mark::FAULTY | mark::IMPLIED) != mark::MEMBER {
                        // It is an item, is refused already, or was not sent.
                    } else if key == name {
                        if may_spell_null
                            && token.kind() == Type::String
                            && json.text(&token).trim_ascii() == b"null"
                        {
                            eval.report(record)?;
                        }
                    } else if sees_undeclared
                        && !token.has(mark::DECLARED)
                        && passes_for(key, (lower, upper), ignores_separators)
                    {
                        eval.report(record.with(watched.name))?;
                    }
                    member = token.next;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn passes_for(key: &[u8], (lower, upper): (&[u8], &[u8]), ignores_separators: bool) -> bool {
    let key = characters(key).filter(|sent| !(ignores_separators && matches!(*sent, b"_" | b"-")));
    // Unicode folds the Kelvin sign, the long s and the Turkish i's to ASCII letters.
    let mut key = key.map(|character| match character {
        b"\xE2\x84\xAA" => b"k",
        b"\xC5\xBF" => b"s",
        b"\xC4\xB0" | b"\xC4\xB1" => b"i",
        other => other,
    });
    let mut name = characters(lower).zip(characters(upper));
    name.all(|(lower, upper)| key.next().is_some_and(|sent| sent == lower || sent == upper))
        && key.next().is_none()
}
