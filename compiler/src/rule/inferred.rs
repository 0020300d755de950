//! What is known of a value before any call: its types, and where it may have come from.

use std::rc::Rc;

use super::Segment;
use super::types::{self, CONTAINER, DOUBLE, JSON, LIST, MAP, NOTHING, NUMBER, STRING, TypeSet};
use crate::schema::{Shape, Types};

pub(super) type FieldPath = Vec<Segment>;

/// A place in the arguments.
#[derive(Clone, Debug)]
pub(super) struct ArgumentPlace<'g> {
    pub(super) path: FieldPath,
    /// `None` where the schema says nothing.
    pub(super) shape: Option<Rc<Shape<'g>>>,
}

impl<'g> ArgumentPlace<'g> {
    pub(super) fn inward(&self, segment: Segment, shape: Option<Shape<'g>>) -> Self {
        Self { path: [self.path.as_slice(), &[segment]].concat(), shape: shape.map(Rc::new) }
    }
}

/// The default knows of no value at all, and is the identity of [`Inferred::or`].
#[derive(Clone, Debug, Default)]
pub(super) struct Inferred<'g> {
    /// The types that the schema declares. Mistakes are judged by these.
    pub(super) kinds: TypeSet,
    /// The types that can occur, in a branch that is silent on the field too. Bounds rest on these.
    pub(super) possible: TypeSet,
    /// The places in the arguments that it may be read from.
    pub(super) places: Vec<ArgumentPlace<'g>>,
    /// It may come from the caller or a record, which have no schema.
    pub(super) schemaless: bool,
    /// It may have been written or worked out by the rule.
    pub(super) made: bool,
    /// The items or values, if it may be a list or map that the rule made.
    pub(super) made_item: Option<Rc<Inferred<'g>>>,
    /// The types of the keys, if it may be a map that the rule made.
    pub(super) made_keys: TypeSet,
    /// The steps of looking for a string in the largest such map.
    pub(super) made_search: u64,
    /// It comes from `.?` or `[?]`, and may have no value.
    pub(super) optional: bool,
    /// It may be a field whose schema takes both a number and a string.
    pub(super) numeric_text: bool,
    /// It may be a number that is still text.
    pub(super) spelt: bool,
    /// It may be a double that an operation gave.
    pub(super) computed: bool,
    /// It depends on the arguments.
    pub(super) from_arguments: bool,
    /// It may be a double that arithmetic on the arguments has rounded.
    pub(super) rounded: bool,
}

impl<'g> Inferred<'g> {
    pub(super) fn made(kinds: TypeSet) -> Self {
        Self { kinds, possible: kinds, made: true, ..Self::default() }
    }

    pub(super) fn schemaless() -> Self {
        Self { kinds: JSON, possible: JSON, schemaless: true, spelt: true, ..Self::default() }
    }

    pub(super) fn list_of(item: Self) -> Self {
        let from_arguments = item.from_arguments;
        Self { made_item: Some(Rc::new(item)), from_arguments, ..Self::made(LIST) }
    }

    pub(super) fn at(place: ArgumentPlace<'g>) -> Self {
        let (declared, possible) = (place.shape.as_ref())
            .map_or((Types::ANY, Types::ANY), |shape| (shape.declared_types(), shape.types()));
        let as_double = declared != Types::ANY && declared.meets(Types::FRACTION);
        Self {
            kinds: TypeSet::of(declared, as_double),
            possible: TypeSet::of(possible, as_double) | TypeSet::of(possible, false),
            numeric_text: declared != Types::ANY
                && declared.meets(Types::NUMBER)
                && declared.meets(Types::STRING),
            places: vec![place],
            spelt: true,
            from_arguments: true,
            ..Self::default()
        }
    }

    /// What is known of a value that is one of the two.
    pub(super) fn or(mut self, other: Self) -> Self {
        for place in other.places {
            if self.places.iter().all(|known| known.path != place.path) {
                self.places.push(place);
            }
        }
        Self {
            kinds: self.kinds | other.kinds,
            possible: self.possible | other.possible,
            places: self.places,
            schemaless: self.schemaless || other.schemaless,
            made: self.made || other.made,
            made_item: match (self.made_item, other.made_item) {
                (Some(a), Some(b)) => {
                    Some(Rc::new(Rc::unwrap_or_clone(a).or(Rc::unwrap_or_clone(b))))
                }
                (a, b) => a.or(b),
            },
            made_keys: self.made_keys | other.made_keys,
            made_search: self.made_search.max(other.made_search),
            optional: self.optional || other.optional,
            numeric_text: self.numeric_text || other.numeric_text,
            spelt: self.spelt || other.spelt,
            computed: self.computed || other.computed,
            from_arguments: self.from_arguments || other.from_arguments,
            rounded: self.rounded || other.rounded,
        }
    }

    /// What is known of whatever lies inside it, given the same for each of its places.
    pub(super) fn inside(&self, place: impl FnMut(&ArgumentPlace<'g>) -> Option<Self>) -> Self {
        let schemaless = self.schemaless.then(Self::schemaless).unwrap_or_default();
        self.places.iter().filter_map(place).fold(schemaless, Self::or)
    }

    /// The item that `segment` names, if it is a list.
    pub(super) fn item(&self, segment: &Segment) -> Self {
        let read = self.inside(|place| {
            let shape = place.shape.as_ref().map_or(Some(None), |shape| shape.item().map(Some))?;
            Some(Self::at(place.inward(segment.clone(), shape)))
        });
        read.or(self
            .made_item
            .as_deref()
            .filter(|_| self.may_be(LIST))
            .cloned()
            .unwrap_or_default())
    }

    /// Any value, if it is a map that the rule made. Of an empty map, anything may be assumed.
    pub(super) fn made_value(&self) -> Self {
        match self.made_item.as_deref() {
            Some(value) if self.made_keys != NOTHING && value.kinds == NOTHING => {
                Self::schemaless()
            }
            Some(value) if self.made_keys != NOTHING => value.clone(),
            _ => Self::default(),
        }
    }

    /// Any member, if it is an object.
    pub(super) fn any_member(&self) -> Self {
        self.inside(|place| {
            let shape = place.shape.as_ref();
            let is_object = shape.is_none_or(|shape| shape.types().meets(Types::OBJECT));
            // Where no name is declared, one name stands for all.
            let shape =
                shape.filter(|shape| shape.names().is_empty()).and_then(|map| map.member(""));
            is_object.then(|| Self::at(place.inward(Segment::Any, shape)))
        })
        .or(self.made_value())
    }

    /// Any key, if it is an object.
    pub(super) fn key(&self) -> Self {
        let if_map = |kinds: TypeSet| match kinds.meets(MAP) {
            true => self.made_keys | if self.is_read() { STRING } else { NOTHING },
            false => NOTHING,
        };
        Self {
            kinds: if_map(self.kinds),
            possible: if_map(self.possible),
            made: self.may_be(MAP),
            from_arguments: self.from_arguments,
            ..Self::default()
        }
    }

    /// What a loop over it meets: items, or keys. Of an empty list, anything may be assumed.
    pub(super) fn element(&self) -> Self {
        let element = self.item(&Segment::Any).or(self.key());
        if element.kinds == NOTHING { element.or(Self::schemaless()) } else { element }
    }

    /// Whether it may lie in a document.
    pub(super) fn is_read(&self) -> bool {
        self.schemaless || !self.places.is_empty()
    }

    pub(super) fn may_be(&self, kinds: TypeSet) -> bool {
        self.possible.meets(kinds)
    }

    /// Whether a whole number here is read as a double.
    pub(super) fn is_double(&self) -> bool {
        self.kinds.meets(DOUBLE) && !self.kinds.meets(types::INT)
    }

    /// Itself, and each level of the containers that the rule made inside it.
    pub(super) fn made_levels(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |container| container.made_item.as_deref())
    }

    /// How deep the containers that the rule made may be.
    pub(super) fn made_depth(&self) -> usize {
        self.made_item.as_ref().map_or(0, |item| 1 + item.made_depth())
    }

    /// Whether it may be, or hold, a double that an operation gave.
    pub(super) fn holds_computed(&self) -> bool {
        self.computed || self.made_item.as_ref().is_some_and(|item| item.holds_computed())
    }

    /// Whether it is, or holds, a double that arithmetic on the arguments has rounded.
    pub(super) fn holds_rounded(&self) -> bool {
        self.rounded && self.is_double()
            || self.made_item.as_ref().is_some_and(|item| item.holds_rounded())
    }

    /// The most characters that the schema allows, if it can only be a string or have no size.
    pub(super) fn most_characters(&self) -> Option<u64> {
        self.limit(Shape::max_length).filter(|_| !self.may_be(NUMBER | CONTAINER))
    }

    /// The most items that the schema allows, if it cannot be an object.
    pub(super) fn most_items(&self) -> Option<u64> {
        self.limit(Shape::max_items).filter(|_| !self.may_be(MAP))
    }

    fn limit(&self, of: fn(&Shape<'g>) -> Option<u64>) -> Option<u64> {
        let mut limits = self.places.iter().map(|place| of(place.shape.as_ref()?));
        let most = limits.try_fold(0, |most, limit| Some(most.max(limit?)));
        most.filter(|_| !self.schemaless && !self.made)
    }

    pub(super) fn shapes(&self) -> impl Iterator<Item = &Shape<'g>> {
        self.places.iter().filter_map(|place| place.shape.as_deref())
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = FieldPath> {
        self.places.iter().map(|place| place.path.clone())
    }
}
