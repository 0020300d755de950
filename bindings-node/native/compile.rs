//! Compiles guards, gates and schemas, for `Guard` and `Schema`.

use argwall::{CompiledTool, Guard, Limits, Schema, SchemaOptions};
use napi::bindgen_prelude::Object;
use napi::{Env, Result};
use napi_derive::napi;

use crate::handles::{self, CompiledObject};
use crate::setup::{Setup, SetupOptions, throw_mistake};

/// What JavaScript needs to know of a guard, gate or schema.
#[napi(object, object_from_js = false)]
pub struct Summary {
    pub id: u32,
    /// Each tool's name, and its place in the image.
    pub places: Vec<(String, u32)>,
    /// The highest limits of any tool: nothing larger is worth writing out.
    pub bytes: u32,
    pub depth: u32,
}

fn summary(env: &Env, owner: Object, compiled: CompiledObject, guard: &Guard) -> Result<Summary> {
    let tools = guard.tools();
    let limits = || tools.iter().filter_map(|tool| Some(guard.tool(&tool.name)?.limits()));
    let place =
        |tool: &CompiledTool| Some((tool.name.clone(), guard.tool(&tool.name)?.place().get()));
    let size =
        guard.image_bytes().len() + tools.iter().map(|tool| tool.listed.len()).sum::<usize>();
    Ok(Summary {
        id: handles::insert(env, owner, compiled, size)?,
        places: tools.iter().filter_map(place).collect(),
        bytes: limits().map(|limits| limits.bytes).max().unwrap_or(Limits::DEFAULT.bytes),
        depth: limits().map(|limits| limits.depth).max().unwrap_or(Limits::DEFAULT.depth),
    })
}

#[napi(catch_unwind)]
fn compile_guard(env: Env, owner: Object, options: SetupOptions, tools: &[u8]) -> Result<Summary> {
    let setup = Setup::read(options).map_err(|error| throw_mistake(&env, error))?;
    let guard = setup.builder.require_functions().and_then(|()| setup.builder.build(tools));
    let guard = guard.map_err(|error| throw_mistake(&env, error))?;
    summary(&env, owner, CompiledObject::Guard(guard.clone(), Box::new(setup)), &guard)
}

/// A gate, with state of its own, around a guard.
#[napi(catch_unwind)]
fn open_gate(env: Env, owner: Object, guard: u32) -> Result<Summary> {
    let (setup, guard) = (handles::setup(guard)?, handles::guard(guard)?);
    let gate = setup.gate(None).and_then(|gate| gate.set_guard(guard.clone()).map(|()| gate));
    let gate = gate.map_err(|error| throw_mistake(&env, error))?;
    summary(&env, owner, CompiledObject::Gate(gate), &guard)
}

#[napi(object, object_to_js = false)]
pub struct SchemaSource {
    pub schema: String,
    pub dialect: Option<String>,
    pub formats: bool,
    pub resources: Vec<(String, String)>,
}

#[napi(catch_unwind)]
fn compile_schema(env: Env, owner: Object, source: SchemaSource) -> Result<Summary> {
    let SchemaSource { schema: text, dialect, formats, resources } = source;
    let mut options = SchemaOptions { dialect, formats, ..SchemaOptions::default() };
    for (uri, text) in &resources {
        let inserted = options.resources.insert(uri, text.as_bytes());
        inserted.map_err(|error| throw_mistake(&env, error))?;
    }
    let schema = Schema::new(&text, &options).map_err(|error| throw_mistake(&env, error))?;
    let id = handles::insert(&env, owner, CompiledObject::Schema(schema), 4 * text.len())?;
    let Limits { bytes, depth, .. } = options.limits;
    Ok(Summary { id, places: Vec::new(), bytes, depth })
}
