//! The options and files that commands share: tools, policy, referenced documents and images.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use argwall::{Guard, Limits, Options, Policy, Resources};
use argwall_compiler::policy::Ceiling;
use clap::value_parser;

use crate::output::Failure;

/// The longest file that is read whole.
const MOST_FILE_BYTES: u64 = Limits::MAX.bytes as u64;

/// What a tools file is compiled with.
#[derive(clap::Args)]
#[group(id = "settings")]
pub struct CompileSettings {
    /// The policy, in TOML, or in JSON if its name ends in .json
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Plain JSON Schema: allow unknown fields, repair nothing, ignore `nullable`
    #[arg(long)]
    standard: bool,
    /// A document that a $ref may name; nothing is fetched. May be repeated
    #[arg(long, value_name = "URI=FILE", value_parser = resource)]
    resource: Vec<ResourceFile>,
    /// The most bytes in a call's arguments
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = up_to(Limits::MAX.bytes))]
    max_bytes: Option<u32>,
    /// The deepest nesting
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = up_to(Limits::MAX.depth))]
    max_depth: Option<u32>,
    /// The most JSON values
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = up_to(Limits::MAX.values))]
    max_values: Option<u32>,
    /// The most steps that a check may take
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    max_steps: Option<u64>,
}

fn up_to(most: u32) -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(most))
}

/// A document's URI, and its file.
pub type ResourceFile = (String, PathBuf);

/// Splits at the last `=`, since a URI's query may hold others.
pub fn resource(text: &str) -> Result<ResourceFile, &'static str> {
    let (uri, file) = text.rsplit_once('=').ok_or("expected URI=FILE")?;
    Ok((uri.to_owned(), file.into()))
}

pub fn read_resources(files: &[ResourceFile]) -> Result<Resources, Failure> {
    let mut resources = Resources::default();
    for (uri, path) in files {
        (resources.insert(uri, &read_json(path)?))
            .map_err(|error| Failure::cannot("use the resource", path, error))?;
    }
    Ok(resources)
}

pub fn read_policy(path: Option<&Path>) -> Result<Policy, Failure> {
    Ok(path.map(Policy::from_file).transpose()?.unwrap_or_default())
}

impl CompileSettings {
    pub fn read(&self) -> Result<(Policy, Options), Failure> {
        let mut policy = read_policy(self.policy.as_deref())?;
        if self.standard {
            policy.set_standard(true);
        }
        policy.set_ceiling(Ceiling {
            bytes: self.max_bytes,
            depth: self.max_depth,
            values: self.max_values,
            steps: self.max_steps,
        });
        let resources = read_resources(&self.resource)?;
        Ok((policy, Options { resources, ..Options::default() }))
    }

    /// Compiles the tools file at `tools`. Lookups are the calls file's to answer.
    pub fn compile(&self, tools: &Path, compact: bool) -> Result<Guard, Failure> {
        self.compile_text(&read_tools(tools)?, tools, compact)
    }

    /// Compiles `text`, which errors say is from `tools`. A tool with a fault is reported, and costs no other.
    pub fn compile_text(&self, text: &[u8], tools: &Path, compact: bool) -> Result<Guard, Failure> {
        let (policy, options) = self.read()?;
        let builder = Guard::builder()
            .file_name(tools.to_string_lossy())
            .options(Options { compact, isolate_faults: true, ..options })
            .lookups(policy.lookup_names());
        let guard = builder.policy(policy).build(text)?;
        for tool in guard.tools() {
            let effect =
                if tool.fault.is_some() { "; every call to it is `unavailable`" } else { "" };
            for fault in tool.faults().flatten() {
                crate::output::warn(tools, &format!("{}{effect}", fault.message()));
            }
        }
        Ok(guard)
    }

    /// The files that the options name.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.policy.iter().chain(self.resource.iter().map(|(_, path)| path))
    }
}

/// What calls are checked against.
#[derive(clap::Args)]
pub struct CheckSource {
    /// A tools/list result, its JSON-RPC envelope, or an array of tools
    #[arg(long, value_name = "FILE", required_unless_present = "image")]
    tools: Option<PathBuf>,
    /// An image from `argwall compile`, in place of the tools and policy
    #[arg(long, value_name = "FILE", conflicts_with_all = ["tools", "settings"])]
    image: Option<PathBuf>,
    #[command(flatten)]
    settings: CompileSettings,
}

impl CheckSource {
    pub fn guard(&self) -> Result<Guard, Failure> {
        match (&self.tools, &self.image) {
            (Some(tools), _) => self.settings.compile(tools, false),
            (None, Some(path)) => Guard::from_image(read(path)?)
                .map_err(|error| Failure::cannot("load", path, error.describe())),
            (None, None) => unreachable!("clap requires one of the two"),
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::cannot("read", path, error))?;
    if bytes.len() as u64 > MOST_FILE_BYTES {
        return Err(Failure::cannot("read", path, format!("it is over {MOST_FILE_BYTES} bytes")));
    }
    Ok(bytes)
}

/// The bytes of a JSON file, still unparsed.
pub fn read_json(path: &Path) -> Result<Vec<u8>, Failure> {
    Ok(without_bom(&read(path)?, path)?.to_vec())
}

/// The text of a file in UTF-8.
pub fn read_text(path: &Path) -> Result<String, Failure> {
    String::from_utf8(read_json(path)?).map_err(|error| Failure::cannot("read", path, error))
}

/// The bytes of a tools file, which should hold a whole list.
pub fn read_tools(path: &Path) -> Result<Vec<u8>, Failure> {
    let text = read_json(path)?;
    let member = |object, name| argwall_core::json::raw::member(object, name).ok().flatten();
    if let Some([b'"', ..]) = member(member(&text, "result").unwrap_or(&text), "nextCursor") {
        crate::output::warn(path, "it has a `nextCursor`, so the server has more tools than these");
    }
    Ok(text)
}

/// Opens a file that is read line by line; `-` is standard input.
pub fn open_input(path: &Path) -> Result<BufReader<Box<dyn Read>>, Failure> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| Failure::cannot("read", path, error))?)
    };
    Ok(BufReader::with_capacity(1 << 16, input))
}

/// The start of a JSON file without its byte-order mark, which must be that of UTF-8.
pub fn without_bom<'a>(text: &'a [u8], path: &Path) -> Result<&'a [u8], Failure> {
    match text {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
            Err(Failure::cannot("read", path, "it is in UTF-16; save it as UTF-8"))
        }
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => Ok(rest),
    }
}

/// Fails if writing `output` would destroy one of `inputs`.
pub fn refuse_input<'a>(
    output: &Path,
    mut inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let Ok(real) = fs::canonicalize(output) else { return Ok(()) };
    if inputs.any(|input| fs::canonicalize(input).is_ok_and(|input| input == real)) {
        return Err(Failure::cannot("write", output, "it is one of the inputs"));
    }
    Ok(())
}

/// Writes a file so that a reader sees the old content or the new, and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    replace(path, bytes).map_err(|error| Failure::cannot("write", path, error))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A rename would put a file in the place of a device, a pipe or a link.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let path = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let mut file = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(&path), |temporary| File::create_new(temporary))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
