//! A lamp's one tool, checked and read into a struct with no heap.

#![no_std]

use argwall_core::{Buffer, Check, Context, Image, Sink, message};
use heapless::{String, Vec};
use serde::Deserialize;

static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tools.image"));

/// Enough for any call within the limits that `build.rs` sets.
pub type Workspace = [u32; include!(concat!(env!("OUT_DIR"), "/workspace_words"))];

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    Red,
    Green,
    Blue,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Scene {
    /// The schema counts characters and this counts bytes, so a valid name may still not fit.
    pub name: String<16>,
    pub colours: Vec<Colour, 4>,
    pub brightness: Option<u8>,
}

/// The scene that a call asks for. If there is none, `refusal` has the text for the model.
pub fn read_call(
    name: &str,
    arguments: &[u8],
    workspace: &mut Workspace,
    refusal: &mut Buffer<'_>,
) -> Option<Scene> {
    let image = Image::load(IMAGE).map_err(|error| refusal.text(error.describe())).ok()?;
    let Some(tool) = image.tool(name.as_bytes()) else {
        message::write_unknown_tool(image, name.as_bytes(), &Context::NONE.caller, refusal);
        return None;
    };
    let mut check = Check::new(tool, arguments, workspace);
    check.run(&Context::NONE);
    let verdict = check.verdict();
    verdict.deserialize().map_err(|error| error.write_message(&verdict, refusal)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scene_is_read_or_refused() {
        let (mut workspace, mut room) = ([0; _], [0; message::MESSAGE_BYTES]);
        let mut read = |arguments: &str, said: &str| {
            let mut scene = None;
            let refusal = Buffer::render(&mut room, |out| {
                scene = read_call("set_scene", arguments.as_bytes(), &mut workspace, out);
            });
            assert!(refusal.contains(said) && refusal.is_empty() == scene.is_some(), "{refusal}");
            scene
        };
        let scene = read(r#"{"name":"d\u00fcsk","colours":["red"],"brightness":4e1}"#, "").unwrap();
        assert_eq!((&*scene.name, scene.brightness), ("düsk", Some(40)));
        assert_eq!(scene.colours, [Colour::Red]);
        read(r#"{"name":"a","colours":["Red"]}"#, r#"Did you mean "red"?"#);
        read(r#"{"name":"üüüüüüüüü","colours":["red"]}"#, "16 bytes long; received 18 bytes");
    }
}
