//! A lost or hung device, and what lay at the address of its fault.

use serde::{Deserialize, Serialize};

use crate::units::{count, counted, time};
use crate::word_enum;

word_enum! {
    Cause, "a cause of a crash" {
        Lost = "device_lost",
        Hang = "hang",
    }
}

impl Cause {
    pub const fn words(self) -> &'static str {
        match self {
            Self::Lost => "The device was lost",
            Self::Hang => "The GPU hung",
        }
    }
}

word_enum! {
    Progress, "an erg's progress" {
        Finished = "finished",
        /// The erg had begun, or may have.
        Running = "running",
        Waiting = "waiting",
    }
}

/// An address that the driver reported, with one object that lies or lay there.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fault {
    /// The kind of access in Vulkan's words, such as `read_invalid`.
    pub access: String,
    /// The address, in hexadecimal.
    pub address: String,
    /// The fault lies within the aligned block of this size.
    pub precision_bytes: u64,
    /// The kind of object, such as `buffer`, `image` or `device_memory`. Null where none is known.
    pub object: Option<String>,
    pub name: Option<String>,
    pub offset_bytes: Option<u64>,
    pub object_bytes: Option<u64>,
    /// How long before the report the object was freed. Null if it was still alive.
    pub freed_ns: Option<u64>,
}

impl Fault {
    pub fn text(&self) -> String {
        let within = if self.precision_bytes > 1 {
            format!(" (to within {})", counted(self.precision_bytes, "byte"))
        } else {
            String::new()
        };
        let start = format!("{} at {}{within}", self.access, self.address);
        let Some(object) = &self.object else { return format!("{start}: in no known object") };
        let name = self.name.as_ref().map_or("without a name".to_owned(), |name| format!("\"{name}\""));
        let offset = count(self.offset_bytes.unwrap_or(0));
        let bytes = count(self.object_bytes.unwrap_or(0));
        let freed =
            self.freed_ns.map_or(String::new(), |ns| format!(", which was freed {} before", time(ns as f64)));
        format!("{start}: byte {offset} of {bytes} in the {} {name}{freed}", object.replace('_', " "))
    }
}

/// What the probe knows about a crash, apart from the progress of the ergs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Loss {
    pub cause: Cause,
    /// How the progress of ergs was marked: `buffer_markers` or `fills`.
    pub breadcrumbs: String,
    /// The driver's own words. Null where it has no `VK_EXT_device_fault`, and after a hang.
    pub description: Option<String>,
    /// How many buffers had a known address.
    pub known_buffers: u32,
    /// How many images had a known address.
    pub known_images: u32,
    pub faults: Vec<Fault>,
}
