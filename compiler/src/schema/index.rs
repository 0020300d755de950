//! The documents in use: each schema in them checked once, and every URI and anchor found.
//!
//! A document is loaded when first referred to. A value under an unknown keyword becomes a schema
//! only when a pointer leads to it, and declares neither identifiers nor a dialect, so what a
//! reference means never depends on which others were followed before it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use argwall_core::json::{TokenId, Type, Value};
use argwall_core::suggest::nearest_str;
use foldhash::{HashMap, HashMapExt, HashSet};

use super::dialect::{Dialect, Draft};
use super::error::{Note, NoteKind, SchemaError, did_you_mean, place, quoted};
use super::lenient::{self, MalformedKeyword};
use super::limits::{DIALECTS, ExpansionBudget};
use super::validate::{Irregular, Validator, Violation, canonical, is_schema};
use super::{Resources, Types, uri};
use crate::Document;
use crate::sort;

/// The dynamic anchor that `$recursiveAnchor` stands for. No `$dynamicAnchor` can have this name.
pub(super) const RECURSIVE_ANCHOR: &str = "";

/// Containers with more children are searched through a table.
const SCANNED: usize = 16;

/// The most names that are compared with one that is not found.
const SUGGESTED: usize = 256;

/// A value in a loaded document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub document: usize,
    pub token: TokenId,
}

impl Location {
    /// Where `value`, of the same document, stands.
    pub(super) fn of(self, value: Value<'_>) -> Self {
        Self { token: value.id(), ..self }
    }
}

/// What a schema inherits from those around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inherited {
    /// An index into [`Index::resources`].
    pub resource: usize,
    pub dialect: Dialect,
}

/// The root of a document, or a subschema with a URI of its own.
pub(super) struct Resource<'a> {
    base: String,
    root: Location,
    anchors: BTreeMap<Cow<'a, str>, Claimants>,
    pub dynamic_anchors: BTreeMap<&'a str, Location>,
}

/// The schemas that claim one name. Generators repeat a schema with its `$id`, so a second claim is
/// a fault only if the schemas differ and the name is used.
type Claimants = Vec<Location>;

struct Loaded<'a> {
    address: &'a str,
    document: &'a Document,
    /// By token, for those checked as schemas.
    contexts: Vec<Option<Inherited>>,
}

pub(super) struct Index<'a> {
    supplied: &'a Resources,
    default_dialect: Dialect,
    dialects: HashMap<&'a str, Dialect>,
    documents: Vec<Loaded<'a>>,
    pub resources: Vec<Resource<'a>>,
    addresses: BTreeMap<String, Claimants>,
    /// For each URI declared inside a supplied document, that document's own. Made when needed.
    declared_in: Option<HashMap<String, &'a str>>,
    /// The children of large containers: items in order, members by key.
    children: HashMap<Location, Vec<TokenId>>,
    /// The members of every `$defs` and `definitions`, by document and name. Made when needed.
    definitions: HashMap<usize, HashMap<&'a str, Claimants>>,
    pub allowance: ExpansionBudget,
    pub is_lenient: bool,
    /// The keywords that ask nothing, or nothing known.
    pub skipped: HashSet<Location>,
    /// By schema, the types that its unreadable parts concern, and why.
    pub unreadable: HashMap<Location, Vec<(Types, SchemaError)>>,
    pub notes: Vec<Note>,
}

impl<'a> Index<'a> {
    pub(super) fn new(supplied: &'a Resources, default_dialect: Dialect) -> Self {
        Self {
            supplied,
            default_dialect,
            dialects: HashMap::new(),
            documents: Vec::new(),
            resources: Vec::new(),
            addresses: BTreeMap::new(),
            declared_in: None,
            children: HashMap::new(),
            definitions: HashMap::new(),
            allowance: ExpansionBudget::new(),
            is_lenient: false,
            skipped: HashSet::default(),
            unreadable: HashMap::new(),
            notes: Vec::new(),
        }
    }

    pub(super) fn value(&self, at: Location) -> Value<'a> {
        self.documents[at.document].document.json().value(at.token)
    }

    /// The context of the schema at `at`, or of the nearest one around it.
    pub(super) fn context(&self, at: Location) -> Inherited {
        let contexts = &self.documents[at.document].contexts;
        std::iter::successors(Some(self.value(at)), Value::parent)
            .find_map(|value| contexts[value.id().0 as usize])
            .expect("the root of a loaded document has a context")
    }

    pub(super) fn place(&self, at: Location) -> String {
        place(self.documents[at.document].address, self.value(at))
    }

    pub(super) fn error(&self, at: Location, message: impl Into<String>) -> SchemaError {
        SchemaError { place: self.place(at), message: message.into() }
    }

    /// Checks a whole document and records what it declares. Gives its root.
    pub(super) fn load(
        &mut self,
        address: &'a str,
        document: &'a Document,
    ) -> Result<Location, SchemaError> {
        let root = Location { document: self.documents.len(), token: TokenId::ROOT };
        let contexts = vec![None; document.value_count()];
        self.documents.push(Loaded { address, document, contexts });
        self.allowance.earn(document.text().len());
        let resource = self.add_resource(address.to_owned(), root);
        self.scan(root, Inherited { resource, dialect: self.default_dialect }, true)?;
        Ok(root)
    }

    fn add_resource(&mut self, base: String, root: Location) -> usize {
        let claimants = self.addresses.entry(base.clone()).or_default();
        // The document that was loaded first keeps a URI.
        if claimants.first().is_none_or(|first| first.document == root.document) {
            claimants.push(root);
        }
        let (anchors, dynamic_anchors) = Default::default();
        self.resources.push(Resource { base, root, anchors, dynamic_anchors });
        self.resources.len() - 1
    }

    /// Checks the schema at `top` and all below it that are not yet checked.
    fn scan(&mut self, top: Location, outer: Inherited, declares: bool) -> Result<(), SchemaError> {
        let (mut pending, mut subschemas) = (vec![(top, outer)], Vec::new());
        let (address, mut irregular) = (self.documents[top.document].address, Vec::new());
        let located = |(value, fault): Violation<'_>| SchemaError::at(address, value, fault);
        while let Some((at, mut context)) = pending.pop() {
            if self.documents[at.document].contexts[at.token.0 as usize].is_some() {
                continue;
            }
            let schema = self.value(at);
            if !matches!(schema.kind(), Type::Object | Type::Boolean) && self.is_lenient {
                self.documents[at.document].contexts[at.token.0 as usize] = Some(context);
                self.stand_in(at);
                continue;
            } else if at == top && !self.is_lenient {
                is_schema(schema, context.dialect.draft).map_err(located)?;
            }
            if declares && let Some(name) = schema.get("$schema") {
                match self.dialect(name, context.dialect).map_err(located) {
                    Ok(dialect) => context.dialect = dialect,
                    Err(error) if !self.is_lenient => return Err(error),
                    Err(_) if name.as_str() == Some("") => {
                        self.note(located((name, "is empty".into())), "if it were left out");
                    }
                    Err(_) if name.as_str().is_some_and(lenient::is_openapi) => {
                        context.dialect = Dialect::DEFAULT;
                        self.note(located((name, "names OpenAPI".into())), "JSON Schema 2020-12");
                    }
                    Err(error) => self.unreadable.entry(at).or_default().push((Types::ANY, error)),
                }
            }
            let (dialect, allowance) = (context.dialect, &mut self.allowance);
            let found = self.is_lenient.then_some(&mut irregular);
            let mut validator =
                Validator { dialect, allowance, subschemas: &mut subschemas, irregular: found };
            validator.keywords(schema).map_err(located)?;
            for Irregular { member, violation, reading } in irregular.drain(..) {
                if !matches!(reading, Some((MalformedKeyword::Read, _))) {
                    self.skipped.insert(at.of(member));
                }
                if let Some((_, meaning)) = reading {
                    self.note(located(violation), &meaning);
                } else {
                    let types = lenient::types_affected(member.key().unwrap_or_default());
                    self.unreadable.entry(at).or_default().push((types, located(violation)));
                }
            }
            if declares && dialect.lone_reference(schema).is_none() {
                self.declare(at, &mut context).map_err(|fault| located((schema, fault)))?;
            }
            self.documents[at.document].contexts[at.token.0 as usize] = Some(context);
            pending.extend(subschemas.drain(..).rev().map(|inner| (at.of(inner), context)));
        }
        Ok(())
    }

    fn note(&mut self, mut error: SchemaError, meaning: &str) {
        // What the fault suggests is what it is read as.
        error.message.truncate(error.message.find("; did you mean").unwrap_or(usize::MAX));
        error.message = format!("{}; read as {meaning}", error.message);
        self.notes.push(error.into_note(NoteKind::Nonstandard));
    }

    /// Records what the value at `at` means, which stands where a schema belongs and is none.
    fn stand_in(&mut self, at: Location) {
        let value = self.value(at);
        let Err((_, fault)) = is_schema(value, Draft::V2020) else { return };
        let error = self.error(at, fault);
        // Only PHP's empty map may stand for a whole document.
        let may_stand = value.parent().is_some() || value.kind() == Type::Array;
        match lenient::stand_in(value).filter(|_| may_stand) {
            Some(_) => self.note(error, &lenient::stand_in_reading(value)),
            None => self.unreadable.entry(at).or_default().push((Types::ANY, error)),
        }
    }

    fn dialect(&mut self, name: Value<'a>, outer: Dialect) -> Result<Dialect, Violation<'a>> {
        // Any other type is refused with the rest of the keywords.
        let Some(text) = name.as_str() else { return Ok(outer) };
        if let Some(dialect) = self.dialects.get(text) {
            return Ok(*dialect);
        }
        if self.dialects.len() == DIALECTS {
            return Err((name, format!("the schema names over {DIALECTS} dialects")));
        }
        let dialect = Dialect::named(text, self.supplied).map_err(|fault| (name, fault))?;
        self.dialects.insert(text, dialect);
        Ok(dialect)
    }

    /// Records the URI and anchors of the schema at `at`.
    fn declare(&mut self, at: Location, context: &mut Inherited) -> Result<(), String> {
        let (schema, draft) = (self.value(at), context.dialect.draft);
        let text = |keyword, since| schema.get(keyword).filter(|_| draft >= since)?.as_str();
        let id = text(if draft == Draft::V4 { "id" } else { "$id" }, Draft::V4);
        let (address, fragment) = uri::split_fragment(id.unwrap_or_default());
        if !address.is_empty() {
            let base = self.absolute(address, context.resource)?;
            if base != self.resources[context.resource].base {
                context.resource = self.add_resource(base, at);
            }
        }
        let resource = &mut self.resources[context.resource];
        let dynamic = text("$dynamicAnchor", Draft::V2020);
        let named_by_id = (!fragment.is_empty()).then(|| uri::decode(fragment));
        let named = [text("$anchor", Draft::V2019), dynamic].into_iter().flatten();
        for name in named.map(Cow::from).chain(named_by_id) {
            resource.anchors.entry(name).or_default().push(at);
        }
        let recursive = draft == Draft::V2019
            && resource.root == at
            && schema.get("$recursiveAnchor").is_some_and(|flag| flag.as_bool() == Some(true));
        if let Some(name) = dynamic.or(recursive.then_some(RECURSIVE_ANCHOR)) {
            resource.dynamic_anchors.entry(name).or_insert(at);
        }
        Ok(())
    }

    fn absolute(&mut self, address: &str, resource: usize) -> Result<String, String> {
        let base = &self.resources[resource].base;
        self.allowance.spend(base.len() + address.len())?;
        Ok(uri::resolve(base, address))
    }

    /// The checked schema that the reference at `from`, a string, names.
    pub(super) fn resolve(&mut self, from: Location) -> Result<Location, SchemaError> {
        let reference = self.value(from).as_str().unwrap_or_default();
        let dangling = |index: &Self, why: String| {
            index.error(from, format!("cannot resolve {}: {why}", quoted(reference)))
        };
        let (address, fragment) = uri::split_fragment(reference);
        let mut resource = self.context(from).resource;
        if !address.is_empty() {
            let address = self.absolute(address, resource).map_err(|why| self.error(from, why))?;
            if address != self.resources[resource].base {
                self.load_holder_of(&address)?;
                let root = self.root_at(&address).map_err(|why| dangling(self, why))?;
                resource = self.context(root).resource;
            }
        }
        let (root, fragment) = (self.resources[resource].root, uri::decode(fragment));
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            fragment.split('/').skip(1).try_fold(root, |at, segment| self.step(at, segment))
        } else {
            self.anchor(resource, &fragment)
        };
        let target = match target.map_err(|why| dangling(self, why)) {
            Err(error) if self.is_lenient && address.is_empty() => {
                let Some(moved) = self.moved_definition(from, &fragment) else { return Err(error) };
                self.note(error, &format!("a reference to {}", self.place(moved)));
                moved
            }
            target => target?,
        };
        let is_checked =
            self.documents[target.document].contexts[target.token.0 as usize].is_some();
        if !is_checked && !matches!(self.value(target).kind(), Type::Object | Type::Boolean) {
            return Err(dangling(self, "the value there is not a schema".into()));
        }
        self.scan(target, self.context(target), false)?;
        Ok(target)
    }

    /// What `pointer` named before its schema was put inside another, with its `$defs` left on it:
    /// the nearest definition of that name around `from`, or else the only one in the document.
    fn moved_definition(&mut self, from: Location, pointer: &str) -> Option<Location> {
        let path = ["/$defs/", "/definitions/", "/components/schemas/"]
            .into_iter()
            .find_map(|prefix| pointer.strip_prefix(prefix))?;
        let mut segments = path.split('/');
        let name = segments.next()?;
        let is_definitions = |value: &Value<'_>| {
            matches!(value.key(), Some("$defs" | "definitions")) && value.kind() == Type::Object
        };
        let around = std::iter::successors(self.value(from).parent(), Value::parent);
        let holders: Vec<_> = around.map(|schema| from.of(schema)).collect();
        let nearest = holders.into_iter().find_map(|holder| {
            ["$defs", "definitions"].into_iter().find_map(|keyword| {
                let map = self.child(holder, keyword)?;
                self.child(map, name)
            })
        });
        let definition = nearest.or_else(|| {
            let document = self.documents[from.document].document;
            let by_name = self.definitions.entry(from.document).or_insert_with(|| {
                let (mut by_name, mut pending) = (HashMap::new(), vec![document.root()]);
                while let Some(value) = pending.pop() {
                    pending.extend(value.children());
                    for member in value.children().filter(|_| is_definitions(&value)) {
                        let claimants: &mut Claimants =
                            by_name.entry(member.key().unwrap_or_default()).or_default();
                        claimants.push(from.of(member));
                    }
                }
                by_name
            });
            let claimants = by_name.get_mut(&*unescape(name))?;
            let found = (!claimants.is_empty())
                .then(|| sole(claimants, &self.documents, &mut self.allowance).ok())?;
            claimants.retain(|claimant| Some(*claimant) == found);
            found
        })?;
        segments.try_fold(definition, |at, segment| self.child(at, segment))
    }

    /// Loads the document that has or declares `address`, if there is one and none loaded does.
    fn load_holder_of(&mut self, address: &str) -> Result<(), SchemaError> {
        if self.addresses.contains_key(address) {
            return Ok(());
        }
        let supplied = self.supplied;
        let holder = supplied.get(address).or_else(|| supplied.get(self.declarer_of(address)?));
        let Some((own, document)) = holder else { return Ok(()) };
        if !self.addresses.contains_key(own) {
            self.load(own, document)?;
        }
        if supplied.get(address).is_some() && own != address {
            // An official metaschema, under the other scheme.
            self.addresses.insert(address.to_owned(), self.addresses[own].clone());
        }
        Ok(())
    }

    fn declarer_of(&mut self, address: &str) -> Option<&'a str> {
        let (supplied, dialect) = (self.supplied, self.default_dialect);
        let declared_in = self.declared_in.get_or_insert_with(|| {
            let mut declared_in = HashMap::new();
            for (own, document) in supplied.iter() {
                let mut trial = Index::new(supplied, dialect);
                // A fault counts only if this proves to be the document wanted, and is met again.
                _ = trial.load(own, document);
                let by_root = super::resources::declared_address(document.root());
                let by_root = by_root.map(|declared| uri::resolve(own, declared));
                for declared in trial.addresses.into_keys().chain(by_root) {
                    declared_in.entry(declared).or_insert(own);
                }
            }
            declared_in
        });
        declared_in.get(address).copied()
    }

    fn root_at(&mut self, address: &str) -> Result<Location, String> {
        let Some(claimants) = self.addresses.get_mut(address) else {
            let known = self.supplied.iter().map(|(address, _)| address);
            let offer = did_you_mean(
                address,
                known.chain(self.addresses.keys().map(|key| &**key)).take(SUGGESTED),
            );
            let advice = if offer.is_empty() { "; supply it as a resource" } else { &offer };
            return Err(format!(
                "{} is not known, and nothing is fetched{advice}",
                quoted(address)
            ));
        };
        sole(claimants, &self.documents, &mut self.allowance)
    }

    fn anchor(&mut self, resource: usize, name: &str) -> Result<Location, String> {
        let anchors = &mut self.resources[resource].anchors;
        match anchors.get_mut(name) {
            Some(claimants) => sole(claimants, &self.documents, &mut self.allowance),
            None if name.contains('/') => Err("a pointer starts with \"#/\"".into()),
            None => {
                let offer =
                    did_you_mean(name, anchors.keys().take(SUGGESTED).map(|known| &**known));
                Err(format!("there is no such anchor{offer}"))
            }
        }
    }

    /// The child of `at` that one segment of a JSON Pointer names.
    fn child(&mut self, at: Location, segment: &str) -> Option<Location> {
        let (parent, name) = (self.value(at), unescape(segment));
        let json = self.documents[at.document].document.json();
        let key = |token: &TokenId| json.value(*token).key_bytes();
        let position = || name.parse::<usize>().ok().filter(|index| index.to_string() == name);
        let table = (parent.count() > SCANNED).then(|| {
            &*self.children.entry(at).or_insert_with(|| {
                let mut tokens: Vec<_> = parent.children().map(|child| child.id()).collect();
                sort::by_key(&mut tokens, key);
                tokens
            })
        });
        let found = match (parent.kind(), table) {
            (Type::Array, Some(items)) => position().and_then(|index| items.get(index).copied()),
            (Type::Array, None) => position().and_then(|n| Some(parent.children().nth(n)?.id())),
            (_, Some(members)) => {
                members.binary_search_by_key(&Some(name.as_bytes()), key).ok().map(|n| members[n])
            }
            (_, None) => parent.get(&name).map(|member| member.id()),
        };
        found.map(|token| Location { token, ..at })
    }

    /// [`Self::child`], or why there is none.
    fn step(&mut self, at: Location, segment: &str) -> Result<Location, String> {
        self.child(at, segment).ok_or_else(|| {
            let (parent, name) = (self.value(at), unescape(segment));
            let keys = || parent.children().take(SUGGESTED).filter_map(|member| member.key());
            let renamed =
                |from, to| (name == from && nearest_str(to, keys()).is_some()).then_some(to);
            let meant = renamed("definitions", "$defs").or_else(|| renamed("$defs", "definitions"));
            let offer = did_you_mean(meant.unwrap_or(&name), keys());
            format!("{} has no {}{offer}", self.place(at), quoted(&name))
        })
    }
}

fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

/// The schema that has a name, if all that claim it are equal.
fn sole(
    claimants: &mut Claimants,
    documents: &[Loaded<'_>],
    allowance: &mut ExpansionBudget,
) -> Result<Location, String> {
    let first = claimants[0];
    let Loaded { address, document, .. } = documents[first.document];
    let value = |at: Location| document.json().value(at.token);
    if claimants.last() != Some(&first) {
        let form = canonical(value(first), allowance)?;
        for &rival in &claimants[1..] {
            if canonical(value(rival), allowance)? != form {
                let [first, rival] = [first, rival].map(|at| place(address, value(at)));
                return Err(format!("both {first} and {rival} have that name"));
            }
        }
        claimants.truncate(1);
    }
    Ok(first)
}
