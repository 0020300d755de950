//! Holds a string to the policy's numeric bounds, where the server may read it as a number.
//!
//! A plain decimal such as `"-12.50"` is judged as its number, by a pattern. A word such as
//! `"auto"` is no number, and passes. Whatever lies between (`"1e9"`, `"5_000"`, `" 7"`, `"inf"`,
//! `""`) is read differently by different servers, and is refused.

use foldhash::HashSet;

use super::descriptions;
use super::facts::{listed, type_of};
use super::prepare::Prepared;
use crate::schema::{NodeId, RangeEnd, SchemaNode, Shape, Types};

const PLAIN: &str = r"-?(?:0|[1-9]\d*)(?:\.\d+)?";
const WORD: &str = r"\P{N}*";
const NUMBER_WITH_NO_DIGITS: &str = r"\s*(?:$|[-+]?(?i:(?:inf|s?nan)\s*$|infinity))";
const FRACTION: &str = r"(?:\.\d+)?";
/// The most digits of a bound that become a pattern.
const MOST_DIGITS: usize = 48;

/// Extends the policy's schema at `tightening`, for a value whose own schemas are `shape`.
pub(super) fn judge_as_numbers(
    prepared: &mut Prepared,
    tightening: NodeId,
    shape: Option<Shape<'_>>,
) {
    let (mut pending, mut seen) = (vec![(tightening, shape)], HashSet::default());
    while let Some((holder, shape)) = pending.pop() {
        let (mut parts, mut next) = (vec![holder], 0);
        while let Some(&part) = parts.get(next) {
            let fresh: Vec<_> =
                prepared.graph[part].in_place().filter(|id| !parts.contains(id)).collect();
            parts.extend(fresh);
            next += 1;
        }
        for node in parts.iter().map(|&part| &prepared.graph[part]) {
            for inner in node.inside().filter(|&inner| Some(inner) != node.property_names) {
                let name = node.properties.iter().find(|(_, schema)| *schema == inner);
                let inner_shape = match (&shape, name) {
                    (Some(shape), Some((name, _))) => shape.member(name),
                    (Some(shape), None) if node.items == Some(inner) => shape.item(),
                    _ => None,
                };
                // What a reference shares may stand at places of several shapes.
                let is_shared = !prepared.graph[inner].all_of.is_empty() || parts.len() > 1;
                pending.extend(
                    seen.insert(inner).then(|| (inner, inner_shape.filter(|_| !is_shared))),
                );
            }
        }
        let types = shape.map_or(Types::ANY, |shape| shape.types()) & prepared.graph[holder].types;
        if types.meets(Types::STRING) {
            judge_one_value(prepared, holder, &parts);
        }
    }
}

/// `parts` are `holder` and all that it applies to the same value.
fn judge_one_value(prepared: &mut Prepared, holder: NodeId, parts: &[NodeId]) {
    let nodes = || parts.iter().map(|&part| &prepared.graph[part]);
    let has_bounds = |node: &SchemaNode| {
        node.minimum.is_some() || node.maximum.is_some() || node.multiple_of.is_some()
    };
    let negates = |node: &SchemaNode| {
        node.not.is_some() || node.conditional.is_some() || !node.one_of.is_empty()
    };
    let lists_number = |node: &SchemaNode| {
        listed(node).unwrap_or_default().iter().any(|json| type_of(json) == Types::NUMBER)
    };
    // A string is never among listed numbers, which is the unsafe answer under a negation.
    let excludes_number = nodes().any(negates) && nodes().any(lists_number);
    let bounded: Vec<NodeId> =
        parts.iter().copied().filter(|&part| has_bounds(&prepared.graph[part])).collect();
    if bounded.is_empty() && !excludes_number {
        return;
    }
    let outside = |&part: &NodeId| Some((part, out_of_bounds(&prepared.graph[part])?));
    let Some(mut outside) =
        bounded.iter().map(outside).collect::<Option<Vec<_>>>().filter(|_| !excludes_number)
    else {
        let pattern = format!("^(?!{NUMBER_WITH_NO_DIGITS}){WORD}$");
        return prepared.add_pattern(holder, pattern, "a number without quotes".into());
    };
    let own = outside.iter().position(|(part, _)| *part == holder).map(|at| outside.remove(at).1);
    let wording = |node: &SchemaNode| {
        format!("{} (in a string, as plain digits)", descriptions::number(node, Types::NUMBER))
    };
    for (part, outside) in outside {
        prepared.add_pattern(part, format!("^(?!(?:{outside})$)"), wording(&prepared.graph[part]));
    }
    let own = own.map(|outside| format!("(?!(?:{outside})$)")).unwrap_or_default();
    let pattern = format!("^{own}(?!{NUMBER_WITH_NO_DIGITS})(?:{PLAIN}|{WORD})$");
    prepared.add_pattern(holder, pattern, wording(&prepared.graph[holder]));
}

/// A pattern for the plain decimals that `node` refuses, if there is a small one.
fn out_of_bounds(node: &SchemaNode) -> Option<String> {
    let mut forms = Vec::new();
    for (bound, outward) in [(&node.maximum, ""), (&node.minimum, "-")] {
        if let Some(bound) = bound {
            forms.extend(beyond(bound, outward)?);
        }
    }
    if let Some(divisor) = &node.multiple_of {
        let Digits { whole, fraction, .. } = Digits::of(divisor)?;
        let is_power_of_ten = [&*whole, &fraction].concat().trim_start_matches('0') == "1";
        is_power_of_ten
            .then(|| forms.push(format!(r"-?\d+\.\d{{{},}}[1-9]\d*", fraction.len())))?;
    }
    Some(forms.join("|"))
}

/// The forms of a number past `bound`. `outward` is the sign of the numbers far past it.
fn beyond(bound: &RangeEnd, outward: &str) -> Option<Vec<String>> {
    let digits = Digits::of(&bound.number)?;
    let is_zero = digits.whole == "0" && digits.fraction.is_empty();
    let sign = if is_zero {
        "-?"
    } else if digits.is_negative {
        "-"
    } else {
        ""
    };
    let signed = |sign: &str, forms: Vec<String>| -> Vec<String> {
        forms.into_iter().map(|form| format!("{sign}{form}")).collect()
    };
    let mut forms = if is_zero || sign == outward {
        signed(outward, digits.larger())
    } else {
        [vec![format!(r"{outward}\d+{FRACTION}")], signed(sign, digits.smaller())].concat()
    };
    forms.extend(bound.exclusive.then(|| format!("{sign}{}", digits.equal())));
    Some(forms)
}

/// A number, with no zero at either end but a lone one before the point.
struct Digits {
    is_negative: bool,
    whole: String,
    fraction: String,
}

impl Digits {
    fn of(number: &str) -> Option<Self> {
        let size = number.trim_start_matches('-');
        let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse::<i8>().ok()?;
        let zeros = "0".repeat(exponent.unsigned_abs().into());
        let padded = [&zeros, whole, fraction, &zeros].concat();
        let point = (zeros.len() + whole.len()).checked_add_signed(exponent.into())?;
        let (whole, fraction) = padded.split_at(point);
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        (whole.len() + fraction.len() <= MOST_DIGITS).then(|| Self {
            is_negative: size.len() < number.len(),
            whole: if whole.is_empty() { "0" } else { whole }.to_owned(),
            fraction: fraction.to_owned(),
        })
    }

    fn equal(&self) -> String {
        match &*self.fraction {
            "" => format!(r"{}(?:\.0+)?", self.whole),
            fraction => format!(r"{}\.{fraction}0*", self.whole),
        }
    }

    /// The forms of a number as long as this, whose first other digit is in `other(digit)`.
    fn differing(&self, other: fn(u8) -> Option<(u8, u8)>) -> Vec<String> {
        let text = format!("{}.{}", self.whole, self.fraction);
        let form = |(at, digit): (usize, u8)| {
            let (low, high) = other(digit.checked_sub(b'0')?)?;
            let rest = match self.whole.len().checked_sub(at + 1) {
                Some(digits) => format!(r"\d{{{digits}}}{FRACTION}"),
                None => r"\d*".to_owned(),
            };
            Some(format!("{}[{low}-{high}]{rest}", text[..at].replace('.', r"\.")))
        };
        text.bytes().enumerate().filter_map(form).collect()
    }

    fn larger(&self) -> Vec<String> {
        let mut forms = self.differing(|digit| (digit < 9).then_some((digit + 1, 9)));
        forms.push(format!(r"\d{{{},}}{FRACTION}", self.whole.len() + 1));
        forms.push(format!(r"{}\.{}0*[1-9]\d*", self.whole, self.fraction));
        forms
    }

    fn smaller(&self) -> Vec<String> {
        let mut forms = self.differing(|digit| Some((0, digit.checked_sub(1)?)));
        let shorter = self.whole.len() - 1;
        forms.extend((shorter > 0).then(|| format!(r"\d{{1,{shorter}}}{FRACTION}")));
        forms.extend((0..self.fraction.len()).map(|length| match &self.fraction[..length] {
            "" => self.whole.clone(),
            start => format!(r"{}\.{start}", self.whole),
        }));
        forms
    }
}
