//! Holds each different name of a slice once.

use std::rc::Rc;

use ergscope_capture::builder::truncate_name;

use crate::Result;
use crate::import::build::Output;

const MAX_BYTES: usize = 512 << 20;
/// The memory that a name takes beside its text, roughly.
const BYTES_PER_NAME: usize = 64;

#[derive(Default)]
pub struct Names {
    all: Vec<Rc<str>>,
    by_name: foldhash::HashMap<Rc<str>, u32>,
    bytes: usize,
}

impl Names {
    /// Finds or adds a name, and returns its position.
    pub fn id(&mut self, out: &Output, name: &str) -> Result<u32> {
        let name = truncate_name(name);
        if let Some(known) = self.by_name.get(name) {
            return Ok(*known);
        }
        self.bytes += name.len() + BYTES_PER_NAME;
        if self.bytes > MAX_BYTES {
            return Err(out.refuse("its different names take more than 512 MiB"));
        }
        let id = self.all.len() as u32;
        let name = Rc::<str>::from(name);
        self.all.push(Rc::clone(&name));
        self.by_name.insert(name, id);
        Ok(id)
    }

    pub fn get(&self, id: u32) -> &str {
        &self.all[id as usize]
    }
}
