//! SASS text, from NVIDIA's `nvdisasm`.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// For each section, its instructions by offset.
type Texts = HashMap<String, HashMap<u32, String>>;

/// Disassembles some kernels. `symbols` are their numbers in the binary's symbol table.
pub fn disassemble(cubin: &[u8], symbols: &[usize], tool: Option<&Path>) -> Result<Texts, String> {
    let tool = tool.ok_or("nvdisasm was not found; install it with `pip install nvidia-cuda-nvdisasm`")?;
    let run = || {
        let mut file = tempfile::Builder::new().suffix(".cubin").tempfile()?;
        file.write_all(cubin)?;
        let symbols = symbols.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        Command::new(tool)
            .args(["-c", "-ndf", "-fun", &symbols])
            .arg(file.path())
            .stdin(Stdio::null())
            .output()
    };
    let output = run().map_err(|error| format!("nvdisasm cannot be run ({error})"))?;
    if !output.status.success() {
        return Err(format!("nvdisasm ended with {}; it may be older than the GPU", output.status));
    }
    Ok(parse(&String::from_utf8_lossy(&output.stdout)))
}

/// Reads lines such as `/*00d0*/   BAR.SYNC 0x0 ;`. A label becomes the offset that it stands for.
fn parse(listing: &str) -> Texts {
    let mut texts = Texts::new();
    let mut section = "";
    let mut labels = HashMap::new();
    let mut pending = Vec::new();
    for line in listing.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix(".section") {
            section = rest.trim_start().split(',').next().unwrap_or_default();
        } else if let Some(label) = line.strip_suffix(':').filter(|name| name.starts_with(".L")) {
            pending.push(label);
        } else if let Some((offset, text)) = line.strip_prefix("/*").and_then(|rest| rest.split_once("*/"))
            && let Ok(offset) = u32::from_str_radix(offset, 16)
        {
            labels.extend(pending.drain(..).map(|label| (label, offset)));
            let text = text.trim_end_matches(';').split_whitespace().collect::<Vec<_>>().join(" ");
            texts.entry(section.to_owned()).or_default().insert(offset, text);
        }
    }
    for text in texts.values_mut().flat_map(HashMap::values_mut) {
        if let Some((before, rest)) = text.split_once("`(")
            && let Some((label, after)) = rest.split_once(')')
            && let Some(offset) = labels.get(label)
        {
            *text = format!("{before}{offset:#06x}{after}");
        }
    }
    texts
}
