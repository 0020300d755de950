//! Boolean formulas over facts. Equal formulas are stored once, and constants are folded away.

use std::hash::Hash;
use std::ops::Not;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::sort;

/// The place of a term in its [`Formulas`], above a bit that negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Formula(u32);

impl Formula {
    pub(super) const TRUE: Self = Self(0);
    pub(super) const FALSE: Self = Self(1);

    pub(super) fn constant(truth: bool) -> Self {
        Self((!truth).into())
    }

    pub(super) fn is_negated(self) -> bool {
        self.0 & 1 != 0
    }

    /// Itself, or its negation if `negate`.
    pub(super) fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }
}

impl Not for Formula {
    type Output = Self;
    fn not(self) -> Self {
        self.negated_if(true)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum FormulaTerm<F> {
    True,
    Fact(F),
    All(Rc<[Formula]>),
    ExactlyOne(Rc<[Formula]>),
}

pub(super) struct Formulas<F> {
    /// Each after its parts. [`FormulaTerm::True`] is left out.
    terms: Vec<FormulaTerm<F>>,
    places: HashMap<FormulaTerm<F>, Formula>,
    /// Grows with the time that they have taken.
    pub(super) work: usize,
}

/// Formulas whose truth is taken as given.
#[derive(Clone, Default)]
pub(super) struct Given(HashSet<Formula>);

impl Given {
    pub(super) fn of(formulas: &[Formula]) -> Self {
        let mut given = Self::default();
        formulas.iter().for_each(|&formula| given.add(formula));
        given
    }

    pub(super) fn add(&mut self, formula: Formula) {
        self.0.insert(formula);
    }
}

impl<F: Copy + Eq + Hash> Formulas<F> {
    pub(super) fn new() -> Self {
        Self { terms: Vec::new(), places: HashMap::default(), work: 0 }
    }

    /// The term of `formula`, whether or not that is negated.
    pub(super) fn term(&self, formula: Formula) -> FormulaTerm<F> {
        self.terms
            .get((formula.0 as usize / 2).wrapping_sub(1))
            .cloned()
            .unwrap_or(FormulaTerm::True)
    }

    fn intern(&mut self, term: FormulaTerm<F>) -> Formula {
        *self.places.entry(term).or_insert_with_key(|term| {
            self.terms.push(term.clone());
            Formula(2 * self.terms.len() as u32)
        })
    }

    pub(super) fn fact(&mut self, fact: F) -> Formula {
        self.work += 1;
        self.intern(FormulaTerm::Fact(fact))
    }

    /// Whether `fact` has been made a formula.
    pub(super) fn knows(&self, fact: F) -> bool {
        self.places.contains_key(&FormulaTerm::Fact(fact))
    }

    /// The formulas that all hold just when `formula` does.
    pub(super) fn conjuncts(&self, formula: Formula) -> Vec<Formula> {
        match self.term(formula) {
            _ if formula.is_negated() => vec![formula],
            FormulaTerm::True => Vec::new(),
            FormulaTerm::All(parts) => parts.to_vec(),
            FormulaTerm::Fact(_) | FormulaTerm::ExactlyOne(_) => vec![formula],
        }
    }

    pub(super) fn all(&mut self, parts: impl IntoIterator<Item = Formula>) -> Formula {
        let mut flat = Vec::new();
        for part in parts {
            match self.term(part) {
                FormulaTerm::True if part.is_negated() => return Formula::FALSE,
                FormulaTerm::True => {}
                FormulaTerm::All(inner) if !part.is_negated() => flat.extend(&*inner),
                _ => flat.push(part),
            }
        }
        self.work += 1 + flat.len();
        // Sorting also puts a formula beside its negation, and tests in the order first met.
        sort::by_key(&mut flat, |part| part.0);
        flat.dedup();
        match flat[..] {
            [] => Formula::TRUE,
            [sole] => sole,
            _ if flat.windows(2).any(|pair| pair[0] == !pair[1]) => Formula::FALSE,
            _ => self.intern(FormulaTerm::All(flat.into())),
        }
    }

    pub(super) fn any(&mut self, parts: impl IntoIterator<Item = Formula>) -> Formula {
        !self.all(parts.into_iter().map(Not::not))
    }

    pub(super) fn implies(&mut self, condition: Formula, outcome: Formula) -> Formula {
        self.any([!condition, outcome])
    }

    pub(super) fn exactly_one(&mut self, mut parts: Vec<Formula>) -> Formula {
        self.work += parts.len();
        parts.retain(|&part| part != Formula::FALSE);
        if let Some(position) = parts.iter().position(|&part| part == Formula::TRUE) {
            parts.remove(position);
            return !self.any(parts);
        }
        if parts.len() < 2 {
            self.any(parts)
        } else {
            self.intern(FormulaTerm::ExactlyOne(parts.into()))
        }
    }

    /// Simplifies each of `formulas` by what is `given`.
    pub(super) fn simplify<'f>(
        &mut self,
        given: &Given,
        formulas: impl IntoIterator<Item = &'f mut Formula>,
    ) {
        let mut done = HashMap::default();
        for formula in formulas.into_iter().filter(|_| !given.0.is_empty()) {
            *formula = self.simplified(*formula, given, &mut done);
        }
    }

    fn simplified(
        &mut self,
        formula: Formula,
        given: &Given,
        done: &mut HashMap<Formula, Formula>,
    ) -> Formula {
        let plain = formula.negated_if(formula.is_negated());
        let result = match self.term(plain) {
            _ if given.0.contains(&plain) => Formula::TRUE,
            _ if given.0.contains(&!plain) => Formula::FALSE,
            FormulaTerm::True | FormulaTerm::Fact(_) => plain,
            _ if done.contains_key(&plain) => done[&plain],
            ref term @ (FormulaTerm::All(ref parts) | FormulaTerm::ExactlyOne(ref parts)) => {
                let parts: Vec<_> =
                    parts.iter().map(|&part| self.simplified(part, given, done)).collect();
                let result = if let FormulaTerm::All(_) = term {
                    self.all(parts)
                } else {
                    self.exactly_one(parts)
                };
                done.insert(plain, result);
                result
            }
        };
        result.negated_if(formula.is_negated())
    }

    /// The places of the terms in `formulas`, each after its parts.
    pub(super) fn terms_in(&mut self, formulas: impl IntoIterator<Item = Formula>) -> Vec<Formula> {
        let (mut work, mut found): (Vec<_>, _) =
            (formulas.into_iter().collect(), HashSet::default());
        while let Some(formula) = work.pop() {
            self.work += 1;
            if formula.0 > 1
                && found.insert(Formula(formula.0 & !1))
                && let FormulaTerm::All(parts) | FormulaTerm::ExactlyOne(parts) = self.term(formula)
            {
                work.extend(&*parts);
            }
        }
        let mut terms = Vec::from_iter(found);
        sort::by_key(&mut terms, |term| term.0);
        terms
    }

    /// The facts that `formulas` depend on, each with its own formula.
    pub(super) fn facts_in(
        &mut self,
        formulas: impl IntoIterator<Item = Formula>,
    ) -> Vec<(F, Formula)> {
        let terms = self.terms_in(formulas).into_iter();
        terms
            .filter_map(|at| {
                if let FormulaTerm::Fact(fact) = self.term(at) { Some((fact, at)) } else { None }
            })
            .collect()
    }

    /// Works out `terms`, as [`terms_in`](Self::terms_in) gave them, unless some fact is not known.
    /// The result gives the truth of any formula among them.
    pub(super) fn evaluate(
        &self,
        terms: &[Formula],
        mut holds: impl FnMut(F) -> Option<bool>,
    ) -> Option<impl Fn(Formula) -> bool> {
        let mut truths = Vec::with_capacity(terms.len());
        let truth = |truths: &[bool], formula: Formula| {
            let position = terms.binary_search_by_key(&(formula.0 & !1), |term| term.0);
            position.ok().is_none_or(|position| truths[position]) != formula.is_negated()
        };
        for &term in terms {
            truths.push(match &self.terms[term.0 as usize / 2 - 1] {
                FormulaTerm::True => true,
                FormulaTerm::Fact(fact) => holds(*fact)?,
                FormulaTerm::All(parts) => parts.iter().all(|&part| truth(&truths, part)),
                FormulaTerm::ExactlyOne(parts) => {
                    parts.iter().filter(|&&part| truth(&truths, part)).count() == 1
                }
            });
        }
        Some(move |formula| truth(&truths, formula))
    }
}
