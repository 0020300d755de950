//! Compiles the tools on the build machine, so that the firmware holds only their image.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use argwall_compiler::{Options, Policy, catalog, compile};
use argwall_core::Image;

const POLICY: &str = "rate = 'off'\nlimits = { bytes = 256, depth = 4, values = 32 }";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=tools.json");
    let tools = fs::read("tools.json")?;
    let policy = Policy::from_toml(POLICY, None, None)?;
    let options = Options { compact: true, ..Options::default() };
    let image = compile(&catalog::read(&tools)?, &policy, &options)?.image;

    let mut words = 0;
    for tool in Image::already_verified(&image).tools() {
        let needed = tool.narrow_workspace_words(tool.limits().bytes as usize);
        words = needed.ok_or("these limits need the feature `wide`")?.max(words);
    }
    let out = env::var("OUT_DIR")?;
    fs::write(Path::new(&out).join("tools.image"), image)?;
    Ok(fs::write(Path::new(&out).join("workspace_words"), words.to_string())?)
}
