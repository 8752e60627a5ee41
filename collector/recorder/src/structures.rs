//! The rows of `--structures`: acceleration structures, their builds and their instances.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::rays::{BuildMode, Level, MOST_ROWS};
use ergscope_protocol::rays::{BuildInput, BuildSource, Instance, StructureBuild};

use crate::listen::{Key, Process};

const FULL: &str = "the capture holds a million builds or instances already";

#[derive(Default)]
struct Known {
    name: Option<String>,
    bytes: u64,
    /// How many were made before it.
    number: u32,
    destroyed_ns: Option<u64>,
    /// Its id in the capture, once a build of it has been written.
    id: Option<u32>,
    /// Never a copy: that has the input of its source.
    last: Option<(BuildMode, BuildSource)>,
    /// The first row in `builds` with its present input, and that input's hash.
    shape: Option<(u32, Option<u64>)>,
}

#[derive(Default)]
pub struct Structures {
    known: HashMap<Key, Known>,
    listed: Vec<Key>,
    /// Those whose last build lies in a frame that was left out, the bottom level first.
    early: BTreeMap<(bool, u32), Key>,
    builds: Vec<schema::Build>,
    instances: Vec<schema::Instance>,
    build_count: u32,
    instance_count: u32,
    /// Where each list of instances starts, by the hash of its input and the builds that it places.
    lists: HashMap<(u64, u64), u32>,
    is_stale: bool,
    /// Builds without bounds or instances, by the reason.
    pub unread: BTreeMap<String, u64>,
}

fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

impl Structures {
    pub fn add(&mut self, key: Key, bytes: u64) {
        self.known.insert(key, Known { bytes, number: self.known.len() as u32, ..Known::default() });
    }

    /// Returns false if `key` is no structure.
    pub fn name(&mut self, key: Key, name: &str) -> bool {
        self.known.get_mut(&key).map(|known| known.name = Some(name.to_owned())).is_some()
    }

    pub fn destroy(&mut self, key: Key, at_ns: u64) {
        self.known.get_mut(&key).into_iter().for_each(|known| known.destroyed_ns = Some(at_ns));
    }

    fn note(
        &mut self,
        process: Process,
        StructureBuild { structure, mode, source }: StructureBuild,
    ) -> Option<Key> {
        let source = match source {
            BuildSource::Copy(from) => self.known.get(&(process, from))?.last.as_ref()?.1.clone(),
            input => input,
        };
        self.known.get_mut(&(process, structure))?.last = Some((mode, source));
        Some((process, structure))
    }

    fn postpone(&mut self, key: Key) {
        if let Some((_, BuildSource::Input { is_top, .. })) = self.known[&key].last {
            self.early.insert((is_top, self.known[&key].number), key);
        }
    }

    /// For a build in a frame that is left out. Only the last of each structure is written.
    pub fn built_unseen(&mut self, process: Process, built: StructureBuild) {
        self.note(process, built).into_iter().for_each(|key| self.postpone(key));
    }

    /// Comes before each submit that is kept, with its time and its first erg.
    pub fn catch_up(&mut self, now_ns: u64, erg: u32) {
        for key in take(&mut self.early).into_values() {
            if self.known[&key].destroyed_ns.is_none_or(|ns| ns >= now_ns) {
                self.add_row(key, None, erg);
            }
        }
    }

    pub fn built(&mut self, process: Process, erg: u32, built: StructureBuild) {
        self.note(process, built).and_then(|key| self.add_row(key, Some(erg), erg));
    }

    fn list(&mut self, process: Process, instances: &[Instance], hash: u64) -> Option<u32> {
        let placed = |it: &Instance| Some(self.known.get(&(process, it.structure?))?.shape?.0);
        let builds: Vec<_> = instances.iter().map(placed).collect();
        let key = (hash, ergscope_protocol::hash(&builds));
        if let Some(&first) = self.lists.get(&key) {
            return Some(first);
        }
        let first = self.instance_count;
        self.instance_count = first.checked_add(instances.len() as u32).filter(|&end| end <= MOST_ROWS)?;
        self.instances.extend(instances.iter().zip(builds).map(|(it, build)| schema::Instance {
            build,
            custom_index: it.custom_index,
            mask: it.mask,
            transform: json(it.transform),
        }));
        self.lists.insert(key, first);
        Some(first)
    }

    fn lack(&mut self, why: &str) {
        *self.unread.entry(why.to_owned()).or_default() += 1;
    }

    fn add_row(&mut self, key: Key, erg: Option<u32>, since_erg: u32) -> Option<()> {
        let (mode, BuildSource::Input { is_top, flags, geometries, primitives, content }) =
            self.known[&key].last.clone()?
        else {
            return None;
        };
        if self.build_count == MOST_ROWS {
            self.lack(FULL);
            return None;
        }
        let (extent, first_instance) = match &content {
            Ok((BuildInput::Geometry(extent), _)) => (*extent, None),
            Ok((BuildInput::Instances(instances), hash)) => (None, self.list(key.0, instances, *hash)),
            Err(_) => (None, None),
        };
        match &content {
            Err(why) => self.lack(why),
            Ok(_) if is_top && first_instance.is_none() => self.lack(FULL),
            Ok(_) => {}
        }
        let known = self.known.get_mut(&key)?;
        let hash = content.ok().map(|(_, hash)| hash);
        let structure = *known.id.get_or_insert_with(|| {
            self.listed.push(key);
            self.listed.len() as u32 - 1
        });
        known.shape =
            known.shape.filter(|it| hash.is_some() && it.1 == hash).or(Some((self.build_count, hash)));
        self.build_count += 1;
        self.builds.push(schema::Build {
            erg,
            since_erg,
            structure,
            level: if is_top { Level::Top } else { Level::Bottom },
            mode,
            flags,
            geometries,
            primitives,
            input_hash: hash.map(|hash| format!("{hash:016x}")),
            bounds: extent.map(|it| json(it.bounds)),
            edges: extent.map(|it| json(it.edges)),
            first_instance,
        });
        Some(())
    }

    /// The ergs so far are void, but what they built stands.
    pub fn take_back(&mut self) {
        let listed = take(&mut self.listed);
        listed.iter().for_each(|&key| self.postpone(key));
        self.known.values_mut().for_each(|known| (known.id, known.shape) = (None, None));
        let known = take(&mut self.known);
        let early = take(&mut self.early);
        *self = Self { known, early, is_stale: true, ..Self::default() };
    }

    pub fn write(&mut self, writer: &mut Writer, origin_ns: u64) -> Result<()> {
        if take(&mut self.is_stale) {
            writer.replace::<schema::Structure>(&[])?;
            writer.replace::<schema::Build>(&[])?;
            writer.replace::<schema::Instance>(&[])?;
        }
        if self.listed.is_empty() {
            return Ok(());
        }
        let row = |(id, key)| {
            let Known { name, bytes, destroyed_ns, .. } = &self.known[key];
            let destroyed_ns = destroyed_ns.map(|ns| ns.saturating_sub(origin_ns));
            schema::Structure { id, name: name.clone(), bytes: *bytes, destroyed_ns }
        };
        writer.replace(&Vec::from_iter((0..).zip(&self.listed).map(row)))?;
        writer.append(&take(&mut self.builds))?;
        writer.append(&take(&mut self.instances))
    }
}
