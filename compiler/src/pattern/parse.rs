//! Builds the tree from the core's tokens, resolving modifiers, names and sets on the way.

use argwall_core::pattern::syntax::{
    DOT_ALL, Group, IGNORE_CASE, MULTILINE, PatternLexer, PatternToken, SetItem, name_points,
};
use foldhash::{HashMap, HashSet};

use super::Effort;
use super::error::{PatternError, PatternFault};
use super::set::{RANGE_EFFORT, Set, Sets};
use super::translate::{ATOMIC_PREFIX, Translation};
use super::tree::{PatternNode, peek};

/// The tree of what was `written`, or of its translation, and the sets that it refers to.
pub(super) fn parse(
    written: &str,
    translation: Option<&Translation>,
    modifiers: u8,
    effort: &mut Effort,
) -> Result<(PatternNode, Sets), PatternError> {
    let source = translation.map_or(written, |translation| &translation.text);
    let mut parser = PatternParser {
        source,
        written,
        translation,
        effort,
        lexer: PatternLexer::new(source.as_bytes()),
        token_start: 0,
        sets: Sets::new(),
        captures: Vec::new(),
        names: HashMap::default(),
        groups_opened: 0,
        captures_opened: 0,
        names_in_reach: HashSet::default(),
        names_opened: Vec::new(),
    };
    parser.find_captures()?;
    let tree = parser.disjunction(modifiers)?;
    Ok((tree, parser.sets))
}

type Name = Vec<u32>;

struct PatternParser<'a, 'b> {
    source: &'a str,
    written: &'a str,
    translation: Option<&'a Translation>,
    effort: &'a mut Effort<'b>,
    lexer: PatternLexer<'a>,
    token_start: usize,
    sets: Sets,
    /// For each group, its capture if a backreference reads it.
    captures: Vec<Option<usize>>,
    /// The groups of each name. Several may share one, in different alternatives.
    names: HashMap<Name, Vec<usize>>,
    groups_opened: usize,
    captures_opened: usize,
    /// The names of groups that can take part in the same match as the current token.
    names_in_reach: HashSet<Name>,
    names_opened: Vec<Name>,
}

impl<'a> PatternParser<'a, '_> {
    /// A first reading, since a backreference may come before its group.
    fn find_captures(&mut self) -> Result<(), PatternError> {
        let (mut groups, mut numbers, mut names) =
            (0, HashSet::default(), HashSet::<Name>::default());
        loop {
            match self.token()? {
                PatternToken::Open(Group::Capture(name)) => {
                    if let Some(name) = name {
                        self.names.entry(name_points(name).collect()).or_default().push(groups);
                    }
                    groups += 1;
                }
                PatternToken::Reference(number) => _ = numbers.insert(number as usize - 1),
                PatternToken::NamedReference(name) => _ = names.insert(name_points(name).collect()),
                PatternToken::Done => break,
                _ => {}
            }
        }
        numbers.extend(names.iter().filter_map(|name| self.names.get(name)).flatten());
        let mut indexes = 0..;
        let capture = |group| numbers.get(&group).and_then(|_| indexes.next());
        self.captures = (0..groups).map(capture).collect();
        self.lexer = PatternLexer::new(self.source.as_bytes());
        Ok(())
    }

    /// Alternatives, up to and with the `)` or the end.
    fn disjunction(&mut self, flags: u8) -> Result<PatternNode, PatternError> {
        let (mut branches, mut items) = (Vec::new(), Vec::new());
        let first_name = self.names_opened.len();
        let (mut branch_name, mut atom_capture) = (first_name, 0);
        loop {
            match self.token()? {
                PatternToken::Or => {
                    branches.push(PatternNode::sequence(items.drain(..)));
                    for name in &self.names_opened[branch_name..] {
                        self.names_in_reach.remove(name);
                    }
                    branch_name = self.names_opened.len();
                }
                PatternToken::Close | PatternToken::Done => break,
                PatternToken::Repeat { min, max, lazy } => {
                    let body = Box::new(items.pop().expect("the lexer saw an atom"));
                    let captures = atom_capture..self.captures_opened;
                    items.push(PatternNode::Repeat { body, min, max, lazy, captures });
                }
                token => {
                    atom_capture = self.captures_opened;
                    items.push(self.term(token, flags)?);
                }
            }
        }
        let earlier_names = &self.names_opened[first_name..branch_name];
        self.effort.spend(earlier_names.iter().map(|name| 40 + name.len()).sum())?;
        self.names_in_reach.extend(earlier_names.iter().cloned());
        let last = PatternNode::sequence(items);
        if branches.is_empty() {
            return Ok(last);
        }
        branches.push(last);
        self.choice(branches)
    }

    /// A choice between single code points is a set, which every engine repeats cheaply.
    fn choice(&mut self, branches: Vec<PatternNode>) -> Result<PatternNode, PatternError> {
        let mut ranges = Vec::new();
        for branch in &branches {
            let PatternNode::Set(set) = branch else { return Ok(PatternNode::Choice(branches)) };
            self.effort.spend(RANGE_EFFORT * self.sets[*set].ranges().len())?;
            ranges.extend(self.sets[*set].ranges());
        }
        Ok(PatternNode::Set(self.sets.add(Set::new(ranges))))
    }

    fn term(&mut self, token: PatternToken<'a>, flags: u8) -> Result<PatternNode, PatternError> {
        let dot_unless = |all| if all { Set::any() } else { Set::dot() };
        let in_line = || dot_unless(flags & MULTILINE == 0);
        let word = || Set::shorthand(b'w', flags & IGNORE_CASE != 0);
        let (set, answers) = match token {
            PatternToken::Start => (in_line(), Some(peek::BEFORE ^ peek::NOT)),
            PatternToken::End => (in_line(), Some(peek::AFTER ^ peek::NOT)),
            PatternToken::Boundary => (word(), Some(peek::BOUNDARY)),
            PatternToken::NotBoundary => (word(), Some(peek::BOUNDARY ^ peek::NOT)),
            PatternToken::Dot => (dot_unless(flags & DOT_ALL != 0), None),
            PatternToken::Item(item) => (self.item(item, flags)?, None),
            PatternToken::ClassOpen { negated } => {
                let mut ranges = Vec::new();
                while let PatternToken::Item(item) = self.token()? {
                    ranges.extend(self.item(item, flags)?.ranges());
                }
                let set = Set::new(ranges);
                (if negated { set.complement() } else { set }, None)
            }
            PatternToken::Open(group) => return self.group(group, flags),
            PatternToken::Reference(number) => {
                return self.reference(&[number as usize - 1], flags);
            }
            PatternToken::NamedReference(name) => {
                let groups = self.names.get(&name_points(name).collect::<Name>()).cloned();
                return self.reference(
                    &groups.ok_or_else(|| self.fault(PatternFault::UnknownGroup))?,
                    flags,
                );
            }
            _ => unreachable!("{token:?} starts no term"),
        };
        let set = self.sets.add(set);
        Ok(answers.map_or(PatternNode::Set(set), |answers| PatternNode::Peek { set, answers }))
    }

    fn group(&mut self, group: Group, flags: u8) -> Result<PatternNode, PatternError> {
        match group {
            Group::Plain { on, off } => self.disjunction((flags | on) & !off),
            Group::Look { behind, negated } => Ok(match self.disjunction(flags)? {
                PatternNode::Set(set) => {
                    let side = if behind { peek::BEFORE } else { peek::AFTER };
                    PatternNode::Peek {
                        set,
                        answers: if negated { side ^ peek::NOT } else { side },
                    }
                }
                body => PatternNode::Look { body: Box::new(body), behind, negated },
            }),
            Group::Capture(name) => {
                let is_atomic = self.translation.is_some()
                    && name.is_some_and(|name| name.starts_with(ATOMIC_PREFIX.as_bytes()));
                if let Some(name) = name {
                    let name: Name = name_points(name).collect();
                    if !self.names_in_reach.insert(name.clone()) {
                        return Err(self.fault(PatternFault::DuplicateName));
                    }
                    self.names_opened.push(name);
                }
                self.groups_opened += 1;
                let Some(index) = self.captures[self.groups_opened - 1] else {
                    return self.disjunction(flags);
                };
                self.captures_opened += 1;
                let body = Box::new(self.disjunction(flags)?);
                // Languages differ in which match such a loop finds first, and only that one counts.
                let repeats_nothing = |node: &PatternNode| matches!(node, PatternNode::Repeat { body, min, max, .. } if min < max && body.width().0 == 0);
                if is_atomic && body.has(repeats_nothing) {
                    return Err(self.fault(PatternFault::EmptyAtomicLoop));
                }
                Ok(PatternNode::Capture { body, index })
            }
        }
    }

    /// At most one of `groups` has taken part, and the others match the empty text.
    fn reference(&mut self, groups: &[usize], flags: u8) -> Result<PatternNode, PatternError> {
        if flags & IGNORE_CASE != 0 {
            return Err(self.fault(PatternFault::CaselessReference));
        }
        self.effort.spend(TOKEN_EFFORT * groups.len())?;
        let reference =
            |group: &usize| Some(PatternNode::Reference((*self.captures.get(*group)?)?));
        let references: Option<Vec<_>> = groups.iter().map(reference).collect();
        references.map(PatternNode::sequence).ok_or_else(|| self.fault(PatternFault::UnknownGroup))
    }

    fn item(&mut self, item: SetItem, flags: u8) -> Result<Set, PatternError> {
        let ignore_case = flags & IGNORE_CASE != 0;
        let set = match item {
            SetItem::Shorthand(letter) => return Ok(Set::shorthand(letter, ignore_case)),
            SetItem::Range(low, high) => Set::new(vec![(low, high)]),
            SetItem::Property { name, negated } => {
                let name = str::from_utf8(name).unwrap_or_default();
                if let Some(set) = self.translation.and_then(|_| Set::foreign(name)) {
                    self.effort.spend(PROPERTY_EFFORT + 4 * RANGE_EFFORT * set.ranges().len())?;
                    // Of these sets, only two lack the other case of a member.
                    let has_one_case = matches!(name, "posix=lower" | "posix=upper");
                    let set = if ignore_case && has_one_case { set.folded() } else { set };
                    return Ok(if negated { set.complement() } else { set });
                }
                let set = Set::property(name);
                let set = set.ok_or_else(|| self.fault(PatternFault::UnknownProperty))?;
                self.effort.spend(PROPERTY_EFFORT + RANGE_EFFORT * set.ranges().len())?;
                if negated { set.complement() } else { set }
            }
        };
        if !ignore_case {
            return Ok(set);
        }
        self.effort.spend(TOKEN_EFFORT + 4 * set.size())?;
        Ok(set.folded())
    }

    fn token(&mut self) -> Result<PatternToken<'a>, PatternError> {
        self.effort.spend(TOKEN_EFFORT)?;
        self.token_start = self.source.len() - self.lexer.left();
        self.lexer.token().map_err(|fault| self.fault(PatternFault::Syntax(fault)))
    }

    /// An error in the token just read.
    fn fault(&self, cause: PatternFault) -> PatternError {
        let (token, end) =
            (self.token_start..self.source.len() - self.lexer.left(), self.written.len());
        let place = match self.translation {
            Some(translation) => translation.origin(token).unwrap_or(end..end),
            None => token,
        };
        PatternError::at(cause, self.written, place.start, place.end)
    }
}

const TOKEN_EFFORT: usize = 60;
const PROPERTY_EFFORT: usize = 2000;
