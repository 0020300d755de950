//! An image as C source, for firmware to keep in flash.

use std::path::Path;

#[derive(Clone, Copy)]
pub enum CFileKind {
    /// A `.c` file, compiled on its own.
    Source,
    /// A `.h` file, whose sizes are constants that can size a static workspace.
    Header,
}

impl CFileKind {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::Source),
            "h" => Some(Self::Header),
            _ => None,
        }
    }

    /// No text from the tools is written, so none can be read as C.
    pub fn text(
        self,
        symbol: &str,
        image: &[u8],
        workspace_bytes: usize,
        narrow_bytes: Option<usize>,
    ) -> String {
        let rows = image.chunks(16).map(|row| {
            let bytes: String = row.iter().map(|byte| format!(" 0x{byte:02x},")).collect();
            format!("   {bytes}\n")
        });
        let (length, upper) = (image.len(), symbol.to_ascii_uppercase());
        let array =
            format!("const uint8_t {symbol}[{length}] = {{\n{}}};\n", rows.collect::<String>());
        let head = "/* Written by `argwall compile`. Do not edit. */\n";
        let includes = "#include <stddef.h>\n#include <stdint.h>\n";
        let workspace = "/* Enough workspace, in bytes, for any call within the limits. */";
        let narrow = narrow_bytes.map_or_else(String::new, |bytes| {
            let definition = match self {
                Self::Source => format!(
                    "extern const size_t {symbol}_narrow_workspace_size;\n\
                     const size_t {symbol}_narrow_workspace_size = {bytes};"
                ),
                Self::Header => format!("#define {upper}_NARROW_WORKSPACE_SIZE {bytes}"),
            };
            format!(
                "/* The same, for firmware built without the feature `wide`. */\n{definition}\n"
            )
        });
        match self {
            // The declarations give the constants external linkage in C++ too.
            Self::Source => format!(
                "{head}{includes}\n\
                 extern const uint8_t {symbol}[{length}];\n\
                 extern const size_t {symbol}_size;\n\
                 extern const size_t {symbol}_workspace_size;\n\n\
                 const size_t {symbol}_size = {length};\n\
                 {workspace}\n\
                 const size_t {symbol}_workspace_size = {workspace_bytes};\n{narrow}\n{array}"
            ),
            Self::Header => format!(
                "{head}#ifndef {upper}_H\n#define {upper}_H\n\n{includes}\n\
                 #define {upper}_SIZE {length}\n\
                 {workspace}\n\
                 #define {upper}_WORKSPACE_SIZE {workspace_bytes}\n{narrow}\n\
                 static {array}\n#endif\n"
            ),
        }
    }
}

pub fn identifier(text: &str) -> Result<String, &'static str> {
    let is_identifier = text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_identifier.then(|| text.to_owned()).ok_or("expected a C identifier")
}
