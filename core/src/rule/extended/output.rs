//! Values as text: `string()`, and the result of a program that gives more than a bool.

use super::calendar::write_time;
use super::{Evaluated, of_kind};
use crate::json::{TokenId, write};
use crate::rule::interpreter::{Interpreter, Secrets};
use crate::rule::value::{Slot, kind};
use crate::rule::{Interruption, RuleInputs, RuleOutcome, RuleValue, RunErrorKind, cost};
use crate::{Budget, Limit, Sink};

/// The most levels of lists and maps that a rule may write into JSON.
pub const DEEPEST_OUTPUT: usize = 8;

/// What is wanted of a program's value.
pub enum WantedValue<'a> {
    /// An int, or a double that equals one.
    Int(&'a mut i64),
    /// A string, in one piece. Reading a secret is an error.
    Text(&'a mut dyn FnMut(&[u8]), Secrets<'a>),
    /// Any value, as JSON. Times are written as `string` gives them.
    Json(&'a mut dyn FnMut(&[u8])),
}

/// Runs `program` like [`evaluate`](crate::rule::evaluate). The outcome is [`RuleOutcome::Holds`]
/// if `output` has been given the value.
pub fn evaluate_to(
    program: &[u8],
    inputs: &RuleInputs<'_>,
    scratch: &mut [u32],
    budget: &mut Budget,
    output: WantedValue<'_>,
) -> Result<RuleOutcome, Limit> {
    let (mut interpreter, code, slots) = Interpreter::new(program, inputs, scratch, budget)?;
    if let WantedValue::Text(_, secrets) = output {
        interpreter.secrets = Some(secrets);
    }
    let written = interpreter.run(code, slots).and_then(|value| interpreter.give(value, output));
    written.map_or_else(Interruption::outcome, |()| Ok(RuleOutcome::Holds))
}

impl Interpreter<'_> {
    fn give(&mut self, value: RuleValue, output: WantedValue<'_>) -> Result<(), Interruption> {
        match output {
            WantedValue::Int(out) => {
                let whole = (value.kind() == kind::DOUBLE).then(|| f64::from_bits(value.bits));
                let int = whole.and_then(crate::rule::number::whole).map_or(value, RuleValue::int);
                *out = super::int(int)?;
            }
            WantedValue::Text(out, _) => out(self.text(of_kind(value, kind::TEXT)?)),
            WantedValue::Json(mut out) => self.write_json(value, &mut out)?,
        }
        Ok(())
    }

    /// `string(x)`.
    pub(super) fn convert_to_text(&mut self, x: RuleValue) -> Evaluated {
        let x = match x.kind() {
            kind::TEXT | kind::HUGE => return Ok(x.with_kind(kind::TEXT)),
            kind::DECIMAL => self.convert_to_double(x)?,
            kind::BOOL | kind::INT | kind::DOUBLE | kind::TIMESTAMP | kind::DURATION => x,
            _ => return Err(Interruption::Error(x.type_error())),
        };
        self.budget.spend(cost::FORMAT)?;
        self.extend_text(self.new_text()?, |_, out, _| {
            match x.kind() {
                kind::BOOL => out.text(if x.bits == 0 { "false" } else { "true" }),
                kind::INT => {
                    out.text(if (x.bits as i64) < 0 { "-" } else { "" });
                    out.number((x.bits as i64).unsigned_abs());
                }
                kind::DOUBLE => {
                    let mut room = ryu::Buffer::new();
                    let text = room.format(f64::from_bits(x.bits)).as_bytes();
                    out.put(text.strip_suffix(b".0").unwrap_or(text));
                }
                _ => write_time(x, out)?,
            }
            Ok(())
        })
    }

    fn write_json(
        &mut self,
        mut value: RuleValue,
        out: &mut impl Sink,
    ) -> Result<(), Interruption> {
        let mut open = heapless::Vec::<Slot, DEEPEST_OUTPUT>::new();
        loop {
            let mut is_first = value.is_container() && !value.is_in_document();
            if is_first {
                out.text(if value.kind() == kind::MAP { "{" } else { "[" });
                open.push(self.cursor(value)).map_err(|_| Limit::Image)?;
            } else {
                self.write_whole(value, out)?;
            }
            value = loop {
                let Some(cursor) = open.last_mut() else { return Ok(()) };
                let is_map = RuleValue::from_words(*cursor).kind() == kind::MAP;
                let next = match is_map {
                    true => self.visit_member(cursor)?.map(|(key, value)| (Some(key), value)),
                    false => self.visit(cursor)?.map(|item| (None, item)),
                };
                let Some((key, item)) = next else {
                    out.text(if is_map { "}" } else { "]" });
                    (_, is_first) = (open.pop(), false);
                    continue;
                };
                out.text(if is_first { "" } else { "," });
                if let Some(key) = key {
                    self.write_whole(of_kind(key, kind::TEXT)?, out)?;
                    out.text(":");
                }
                break item;
            };
        }
    }

    /// Writes a scalar, or a container of a document. It is paid for afterwards, since one value is
    /// within the limits of its document.
    fn write_whole(&mut self, value: RuleValue, out: &mut impl Sink) -> Result<(), Interruption> {
        self.require_whole(value)?;
        let (top, mut length) = (self.top, 0);
        let out = &mut |piece: &[u8]| {
            length += piece.len() as u64;
            out.put(piece);
        };
        match value.kind() {
            kind::NULL => out.text("null"),
            kind::DOUBLE if !f64::from_bits(value.bits).is_finite() => {
                return Err(RunErrorKind::Overflow.into());
            }
            kind::DECIMAL | kind::HUGE => out.put(self.text(value)),
            kind::LIST | kind::MAP => {
                let json = self.sources.document(value.place());
                write::value(json.value(TokenId::of(value.start())), out);
            }
            kind::TEXT | kind::TIMESTAMP | kind::DURATION => {
                let text = self.convert_to_text(value)?;
                write::string(self.text(text), out);
            }
            _ => {
                let text = self.convert_to_text(value)?;
                out.put(self.text(text));
            }
        }
        self.top = top;
        Ok(self.budget.spend(length)?)
    }
}
