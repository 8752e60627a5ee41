//! Whether Vulkan works here, and whether the layer gets into a program.

use std::process::Command;

use ergscope_recorder::{Options, Outcome};

use super::Check;
use crate::embedded::PROBES;

/// The environment variables that keep the layer out of a program.
const BLOCKERS: [&str; 2] = ["ERGSCOPE_VULKAN_OFF", "VK_LOADER_LAYERS_DISABLE"];

pub fn devices() -> Check {
    let output = Command::new("vulkaninfo").arg("--summary").output();
    let output =
        output.map_err(|_| "vulkaninfo, which lists the devices; install the package vulkan-tools")?;
    let text = String::from_utf8_lossy(&output.stdout);
    let name =
        |line: &str| Some(line.trim().strip_prefix("deviceName")?.split_once('=')?.1.trim().to_owned());
    let names: Vec<_> = text.lines().filter_map(name).collect();
    let advice = "no device; install your GPU's Vulkan driver, or mesa-vulkan-drivers for a software one";
    if names.is_empty() { Err(advice.into()) } else { Ok(names.join("; ")) }
}

fn record_vulkaninfo() -> anyhow::Result<Outcome> {
    let folder = ergscope_capture::private::temp_folder()?;
    let options = Options {
        program: "sh".into(),
        args: ["-c", "exec vulkaninfo --summary >/dev/null 2>&1"].map(Into::into).into(),
        output: folder.path().join("doctor.ergs"),
        ..Options::default()
    };
    Ok(ergscope_recorder::record(&options, &PROBES, &mut ())?)
}

/// Records `vulkaninfo`, and returns one check for each device that the layer saw.
pub fn try_layer() -> Vec<Check> {
    let mut devices = match record_vulkaninfo() {
        Ok(outcome) => outcome.devices,
        Err(error) => return vec![Err(format!("{error:#}"))],
    };
    devices.dedup();
    if devices.is_empty() {
        let advice = BLOCKERS.iter().find(|name| std::env::var_os(name).is_some()).map_or(
            "set XDG_CACHE_HOME to a folder that allows programs to run; VK_LOADER_DEBUG=layer says more"
                .to_owned(),
            |name| format!("unset {name}"),
        );
        return vec![Err(format!("it did not get into vulkaninfo; {advice}"))];
    }
    devices
        .iter()
        .map(|device| {
            Ok(format!(
                "records {} ({}, {}) with {} timing",
                device.name, device.api, device.driver, device.timing
            ))
        })
        .collect()
}

pub fn key() -> Check {
    let others = "--on-key still takes Enter and SIGUSR1";
    match (std::env::var("DISPLAY"), std::env::var_os("WAYLAND_DISPLAY")) {
        (Ok(display), None) => Ok(format!("on the X11 display {display}")),
        (Ok(_), Some(_)) => Ok(format!("in Xwayland's windows only; {others}")),
        (Err(_), _) => Err(format!("no X11 display; {others}")),
    }
}
