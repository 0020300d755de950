//! A compiled set of tools, and how one is made.

use std::fmt;
use std::sync::{Arc, OnceLock};

use argwall_compiler::catalog::ToolEntry;
use argwall_compiler::policy::Misfit;
use argwall_compiler::{
    CompileError, CompiledTool, ConvertedCheck, Document, Options, Policy, catalog,
};
use argwall_core::admit::Mode;
use argwall_core::json::Json;

use argwall_core::{Buffer, Image, ImageError, Limits, Tool, message};

use crate::name_index::NameIndex;

/// Checks calls to a set of tools. Clones share everything, and any thread may use one.
#[derive(Clone)]
pub struct Guard(Arc<CompiledReplica>);

/// Aligned so that the reference counts of replicas lie on cache lines of their own.
#[derive(Clone)]
#[repr(align(128))]
struct CompiledReplica {
    image: Arc<[u8]>,
    tools: Arc<[CompiledTool]>,
    /// For each of `tools`, whether its text is JSON. Any other would spoil a whole list.
    is_listable: Arc<[bool]>,
    /// By tool, for those that have one.
    converted: Arc<foldhash::HashMap<Box<[u8]>, ConvertedCheck>>,
    /// The position in `tools` of each that has texts which nothing reads.
    with_unread_texts: Arc<foldhash::HashMap<Box<str>, usize>>,
    /// Made for the first call to an unknown name.
    names: Arc<OnceLock<NameIndex>>,
}

/// Sets up a [`Guard`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    pub(crate) policy: Policy,
    pub(crate) lookups: Vec<String>,
    pub(crate) options: Options,
    file: Option<String>,
}

impl Builder {
    /// The policy, in place of the defaults.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// The lookups that the server can answer. One in the policy that is not among them is a
    /// set-up error.
    pub fn lookups(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { lookups: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// How the tools are compiled.
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// What errors call the tools' text.
    pub fn file_name(self, name: impl Into<String>) -> Self {
        Self { file: Some(name.into()), ..self }
    }

    /// Compiles `tools`: the JSON of a `tools/list` result, its JSON-RPC envelope, or an array.
    pub fn build(&self, tools: impl AsRef<[u8]>) -> Result<Guard, CompileError> {
        let entries = catalog::read_named(tools.as_ref(), self.file.as_deref())?;
        let compiled = argwall_compiler::compile(&entries, &self.policy, &self.options)?;
        self.require_lookups()?;
        Ok(Guard::of(compiled.image, compiled.tools))
    }

    /// Compiles the tools of a running server: see [`Policy::for_server`].
    pub(crate) fn build_served(
        &self,
        tools: &[ToolEntry<'_>],
        held: Vec<Misfit>,
    ) -> Result<(Guard, Vec<Misfit>), CompileError> {
        let compiled =
            argwall_compiler::compile(tools, &self.policy.for_server(held), &self.options)?;
        Ok((Guard::of(compiled.image, compiled.tools), compiled.misfits))
    }

    pub(crate) fn require_lookups(&self) -> Result<(), CompileError> {
        self.policy.require_lookups(self.lookups.iter().map(String::as_str))
    }
}

impl Guard {
    /// Compiles `tools`, as [`Builder::build`] does, under the default policy.
    pub fn new(tools: impl AsRef<[u8]>) -> Result<Self, CompileError> {
        Self::builder().build(tools)
    }

    /// Starts on a guard with a policy or other options.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Loads an image that was compiled earlier. It can check calls, but has no tools to list.
    pub fn from_image(image: Vec<u8>) -> Result<Self, ImageError> {
        Image::load(&image)?;
        Ok(Self::of(image, Vec::new()))
    }

    pub(crate) fn of(image: Vec<u8>, tools: Vec<CompiledTool>) -> Self {
        let is_json = |tool: &CompiledTool| {
            tool.fault.is_none() || Document::parse(tool.listed.as_bytes(), &Limits::MAX).is_ok()
        };
        let is_listable = tools.iter().map(is_json).collect();
        let second_check =
            |tool: &CompiledTool| Some((tool.name.as_bytes().into(), tool.converted.clone()?));
        let converted = Arc::new(tools.iter().filter_map(second_check).collect());
        let abridged = tools.iter().enumerate().filter(|(_, tool)| !tool.unread_texts.is_empty());
        Self(Arc::new(CompiledReplica {
            with_unread_texts: Arc::new(
                abridged.map(|(at, tool)| ((*tool.name).into(), at)).collect(),
            ),
            names: Arc::default(),
            image: image.into(),
            tools: tools.into(),
            is_listable,
            converted,
        }))
    }

    /// The same guard, with a reference count of its own.
    pub(crate) fn replica(&self) -> Self {
        Self(Arc::new(CompiledReplica::clone(&self.0)))
    }

    /// The compiled bytes, for [`from_image`](Self::from_image) or for firmware.
    pub fn image_bytes(&self) -> &[u8] {
        &self.0.image
    }

    #[inline]
    pub(crate) fn image(&self) -> Image<'_> {
        Image::already_verified(&self.0.image)
    }

    /// The core's view of the tool called `name`.
    #[inline(always)]
    pub fn tool(&self, name: &str) -> Option<Tool<'_>> {
        self.image().tool(name.as_bytes())
    }

    #[inline]
    pub(crate) fn converted_check(&self, name: &[u8]) -> Option<&ConvertedCheck> {
        self.0.converted.get(name)
    }

    /// The tool called `name`, if it has texts that nothing reads.
    pub(crate) fn with_unread_texts(&self, name: &str) -> Option<&CompiledTool> {
        self.0.tools.get(*self.0.with_unread_texts.get(name)?)
    }

    /// Refuses the unknown `name`. Only a tool that is open to `caller`, and `is_offered`, is suggested.
    pub(crate) fn write_unknown_tool(
        &self,
        (name, caller): (&str, Option<&Document>),
        is_offered: impl Fn(&str) -> bool,
        out: &mut Buffer<'_>,
    ) {
        let (image, caller) = (self.image(), caller_json(caller));
        let is_candidate = |tool: Tool<'_>| {
            tool.is_open_to(&caller)
                && str::from_utf8(tool.name()).is_ok_and(|other| other != name && is_offered(other))
        };
        let index = self.0.names.get_or_init(|| NameIndex::new(image));
        let candidates = index.near(image, name.as_bytes(), is_candidate);
        message::write_unknown_tool_among(name.as_bytes(), candidates, out);
    }

    /// Every tool, hidden ones too, with its cost and any fault of its schema.
    pub fn tools(&self) -> &[CompiledTool] {
        &self.0.tools
    }

    /// Each fault of each tool, with the tool's name.
    pub fn faults(&self) -> impl Iterator<Item = (&str, CompileError)> {
        self.tools().iter().flat_map(|tool| tool.faults().map(|fault| (&*tool.name, fault)))
    }

    /// The tools that `caller` may see, for `tools/list`: hidden ones are left out, and the rest
    /// have the policy's added fields and describe its rules. Observed tools are all there, unedited.
    pub fn listed<'a>(
        &'a self,
        caller: Option<&'a Document>,
    ) -> impl Iterator<Item = &'a CompiledTool> {
        let listable = self.tools().iter().zip(&*self.0.is_listable).filter(|(_, is)| **is);
        listable.map(|(entry, _)| entry).filter(move |entry| {
            self.tool(&entry.name).is_some_and(|tool| {
                tool.mode() == Mode::Observe || tool.is_open_to(&caller_json(caller))
            })
        })
    }

    /// Whether any tool needs a scope, so that one caller's list must not be cached for another.
    pub fn lists_differ_by_caller(&self) -> bool {
        let mut enforced = self.image().tools().filter(|tool| tool.mode() != Mode::Observe);
        enforced.any(|tool| tool.policy().is_ok_and(|policy| policy.scopes.is_some()))
    }

    /// Whether a call to an unknown tool is answered with a tool result, rather than with the
    /// JSON-RPC error -32602.
    pub fn unknown_tool_is_result(&self) -> bool {
        self.image().unknown_tool_is_result()
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("tools", &self.image().tools().count())
            .finish_non_exhaustive()
    }
}

#[inline]
pub(crate) fn caller_json(caller: Option<&Document>) -> Json<'_> {
    caller.map_or(Json::NULL, Document::json)
}

#[test]
fn suggests_the_tool_that_was_meant_among_thousands() {
    let verbs = ["create", "delete", "get", "list", "update"];
    let names = (0..1000).flat_map(|n| verbs.map(|verb| format!("service{n}_{verb}_issue")));
    let tools: Vec<_> =
        names.map(|name| serde_json::json!({"name": name, "inputSchema": {}})).collect();
    let guard = Guard::new(serde_json::to_vec(&tools).unwrap()).unwrap();
    for sent in [
        "service987ListIssue",
        "service987_list_isue",
        "sevrice987_list_issue",
        "service987_lst_issue",
        "mcp__x__service987_list_issue",
        "service987_list",
    ] {
        let verdict = guard.check(sent, "{}");
        assert!(
            verdict.message().ends_with(r#"mean "service987_list_issue"?"#),
            "{}",
            verdict.message()
        );
    }
    assert!(guard.check("weather", "{}").message().ends_with("Call one of the listed tools."));
}
