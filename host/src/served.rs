//! Compiles the tools of a running server, so that a fault costs only the tools that it concerns.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use argwall_compiler::policy::Misfit;
use argwall_compiler::{CompileError, Mistake, catalog};
use argwall_core::json::raw;
use foldhash::{HashMap, HashSet};

use crate::store::lock;
use crate::{Builder, Guard};

/// The most names, and the most faults, that an [`OfferedTools`] remembers.
const MOST_REMEMBERED: usize = 1 << 16;

/// Where each tool lies in the text of a list, by name.
type ToolSpans = Arc<HashMap<String, Range<usize>>>;

/// The tools that were held back last, and the guard that does so.
type Holding = (Vec<String>, Result<Guard, CompileError>);

/// One list of tools, compiled under one policy.
pub(crate) struct ServedTools {
    /// A JSON array.
    text: Arc<[u8]>,
    entries: ToolSpans,
    unreadable: Vec<CompileError>,
    /// With no tool held back.
    guard: Result<Guard, CompileError>,
    misfits: Vec<Misfit>,
    holding: Mutex<Option<Holding>>,
}

/// The tools of the JSON array `text`, and the faults of those that cannot be read.
fn read(text: &[u8]) -> (Vec<u8>, Vec<CompileError>) {
    let (mut tools, mut faults) = (Vec::new(), Vec::new());
    for tool in raw::items(text).flatten() {
        match catalog::read(&[b"[", tool.value, b"]"].concat()) {
            Ok(_) => tools.push(tool.value),
            Err(fault) => faults.push(fault),
        }
    }
    ([b"[", &*tools.join(&b','), b"]"].concat(), faults)
}

impl ServedTools {
    /// `text` is a JSON array.
    pub(crate) fn compile(builder: &Builder, text: Arc<[u8]>) -> Self {
        let Ok(tools) = catalog::read(&text) else {
            let (readable, unreadable) = read(&text);
            return Self { unreadable, ..Self::compile(builder, readable.into()) };
        };
        let place = |tool: &[u8]| {
            let start = tool.as_ptr().addr() - text.as_ptr().addr();
            start..start + tool.len()
        };
        let entries =
            Arc::new(tools.iter().map(|tool| (tool.name.clone(), place(tool.text))).collect());
        let (guard, misfits) = match builder.build_served(&tools, Vec::new()) {
            Ok((guard, misfits)) => (Ok(guard), misfits),
            Err(error) => (Err(error), Vec::new()),
        };
        Self { text, entries, unreadable: Vec::new(), guard, misfits, holding: Mutex::default() }
    }

    /// Fails if a part of the policy does not fit, as it does for tools that are given up front.
    pub(crate) fn require_fit(&self) -> Result<(), CompileError> {
        let tools = self.guard.as_ref().map_err(Clone::clone)?.tools().iter();
        let of_tools =
            tools.filter(|tool| tool.is_misfit).flat_map(|tool| tool.fault.clone()).flatten();
        CompileError::unless_empty(
            of_tools.chain(self.misfits.iter().map(|misfit| misfit.mistake.clone())),
        )
    }

    pub(crate) fn text(&self) -> &Arc<[u8]> {
        &self.text
    }

    /// The JSON of the tool called `name`.
    pub(crate) fn entry(&self, name: &str) -> Option<&[u8]> {
        self.entries.get(name).map(|place| &self.text[place.clone()])
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// The guard under which the suspects of `held` are `unavailable`. `builder` is the one that
    /// compiled these tools.
    pub(crate) fn guard(
        &self,
        builder: &Builder,
        held: Vec<Misfit>,
    ) -> Result<Guard, CompileError> {
        let names: Vec<_> = held.iter().flat_map(|misfit| &misfit.suspects).cloned().collect();
        if names.is_empty() {
            return self.guard.clone();
        }
        let mut holding = lock(&self.holding);
        holding.take_if(|(held, _)| *held != names);
        let compile = || Ok(builder.build_served(&catalog::read(&self.text)?, held)?.0);
        holding.get_or_insert_with(|| (names, compile())).1.clone()
    }
}

/// What a server has offered so far. It tells a tool that was renamed, whose policy must not be lost,
/// from one that this caller is not shown.
#[derive(Default)]
pub(crate) struct OfferedTools {
    /// Each name that was offered. Once a caller that had it has lost it, with the last list that had it.
    offered: HashMap<String, Option<ToolSpans>>,
    /// Changes when a name is offered anew, which may free tools that are held back.
    pub(crate) revision: u64,
    reported: HashSet<String>,
}

/// What follows for a list from the parts of the policy that fit none of its tools.
#[derive(Default)]
pub(crate) struct Assessment {
    pub(crate) held: Vec<Misfit>,
    /// What the operator has not yet been told: a tool's name, which may be empty, and the fault.
    pub(crate) faults: Vec<(String, String)>,
}

impl OfferedTools {
    /// Notes that a caller is offered `tools`, where it was last offered `before`.
    pub(crate) fn offer(&mut self, tools: &ServedTools, before: Option<&ServedTools>) {
        for before in before.iter().filter(|before| !Arc::ptr_eq(&before.entries, &tools.entries)) {
            for lost in before.names().filter(|name| tools.entry(name).is_none()) {
                if let Some(offer @ None) = self.offered.get_mut(lost) {
                    *offer = Some(before.entries.clone());
                }
            }
        }
        for name in tools.names() {
            let has_room = self.offered.len() < MOST_REMEMBERED;
            let is_new = match self.offered.get_mut(name) {
                Some(offer) => offer.take().is_some(),
                None => has_room && self.offered.insert(name.to_owned(), None).is_none(),
            };
            self.revision += u64::from(is_new);
        }
    }

    /// The parts of the policy that do not fit `tools`, and that no other tool of the server explains.
    pub(crate) fn mistakes(&self, tools: &ServedTools, registered: &[&str]) -> Vec<Mistake> {
        let others = || self.offered.keys().map(String::as_str).chain(registered.iter().copied());
        let is_explained = |misfit: &Misfit| {
            others().any(|name| tools.entry(name).is_none() && misfit.may_fit(name))
        };
        let misfits = tools.misfits.iter().filter(|misfit| !is_explained(misfit));
        let of_tools = tools.guard.iter().flat_map(Guard::tools).filter(|tool| tool.is_misfit);
        misfits
            .map(|misfit| misfit.mistake.clone())
            .chain(of_tools.flat_map(|tool| tool.fault.clone()).flatten())
            .collect()
    }

    /// `registered` names the tools that the server has, whether it lists them or not.
    pub(crate) fn assess(&mut self, tools: &ServedTools, registered: &[&str]) -> Assessment {
        let mut assessment = Assessment::default();
        let mut faults = Vec::new();
        for misfit in &tools.misfits {
            let fits_unlisted = |name: &str| tools.entry(name).is_none() && misfit.may_fit(name);
            let elsewhere = self.offered.iter().filter(|(name, _)| fits_unlisted(name));
            let last_lists: Option<Vec<_>> = elsewhere.map(|(_, lost)| lost.as_ref()).collect();
            let Some(last_lists) =
                last_lists.filter(|_| !registered.iter().any(|name| fits_unlisted(name)))
            else {
                continue;
            };
            // A tool that was listed beside the lost one is not that one under a new name.
            let mut misfit = misfit.clone();
            misfit.suspects.retain(|name| !last_lists.iter().any(|list| list.contains_key(name)));
            faults.push((String::new(), misfit.to_string()));
            assessment.held.push(misfit);
        }
        let errors = tools.unreadable.iter().chain(tools.guard.as_ref().err());
        faults.extend(errors.map(|error| (String::new(), error.to_string())));
        faults.extend(
            tools
                .guard
                .iter()
                .flat_map(Guard::faults)
                .map(|(tool, fault)| (tool.to_owned(), fault.to_string())),
        );
        if self.reported.len() >= MOST_REMEMBERED {
            self.reported.clear();
        }
        faults.retain(|(_, fault)| self.reported.insert(fault.clone()));
        Assessment { faults, ..assessment }
    }
}
