//! Collects the tables of `--structures`: acceleration structures, their builds and their instances.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::NoticeKind;
use ergscope_model::rays::{BuildMode, Level, MAX_STRUCTURE_ROWS};
use ergscope_protocol::rays::{BuildInput, BuildSource, Instance, StructureBuild};

use super::notices::NoticeTally;
use crate::items::{ConnectionId, ObjectKey};

const TABLE_IS_FULL: &str = "the capture holds a million builds or instances already";

#[derive(Clone)]
struct LastBuild {
    mode: BuildMode,
    /// This is never a copy, because a copy takes over the input of its source.
    source: BuildSource,
}

/// The first row in the table `builds` that has a structure's present input. Instances refer to that row.
#[derive(Clone, Copy)]
struct FirstRowOfInput {
    build: u32,
    input_hash: Option<u64>,
}

#[derive(Default)]
struct Structure {
    name: Option<String>,
    bytes: u64,
    /// How many structures were created before this one.
    creation_order: u32,
    destroyed_ns: Option<u64>,
    /// The structure's id in the capture, which it gets with its first row in `builds`.
    id: Option<u32>,
    last_build: Option<LastBuild>,
    first_row_of_input: Option<FirstRowOfInput>,
}

/// Sorts bottom-level structures before the top-level ones that place them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BuildOrder {
    is_top: bool,
    creation_order: u32,
}

/// Two lists of instances are the same if their input is, and the builds that they place are.
#[derive(PartialEq, Eq, Hash)]
struct InstanceListKey {
    input_hash: u64,
    builds_hash: u64,
}

#[derive(Default)]
pub struct Structures {
    all: HashMap<ObjectKey, Structure>,
    /// The structures that have an id, in the order of their ids.
    listed: Vec<ObjectKey>,
    /// The structures whose last build lies in a frame that was left out, and has no row yet.
    skipped: BTreeMap<BuildOrder, ObjectKey>,
    unwritten_builds: Vec<schema::Build>,
    unwritten_instances: Vec<schema::Instance>,
    build_count: u32,
    instance_count: u32,
    /// The first row of each list of instances.
    instance_lists: HashMap<InstanceListKey, u32>,
    /// Whether the rows that have been written must be removed.
    is_discarded: bool,
    /// Counts the builds that lack their bounds or instances.
    pub notices: NoticeTally,
}

fn json(value: impl serde::Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}

impl Structures {
    pub fn define(&mut self, key: ObjectKey, bytes: u64) {
        self.all
            .insert(key, Structure { bytes, creation_order: self.all.len() as u32, ..Structure::default() });
    }

    /// Returns false if `key` is no structure.
    pub fn rename(&mut self, key: ObjectKey, name: &str) -> bool {
        let Some(structure) = self.all.get_mut(&key) else { return false };
        structure.name = Some(name.to_owned());
        true
    }

    pub fn destroy(&mut self, key: ObjectKey, at_ns: u64) {
        if let Some(structure) = self.all.get_mut(&key) {
            structure.destroyed_ns = Some(at_ns);
        }
    }

    /// Makes `build` the last of its structure, and returns that structure. `None` if it or its source is unknown.
    fn set_last_build(&mut self, connection: ConnectionId, build: StructureBuild) -> Option<ObjectKey> {
        let source = match build.source {
            BuildSource::Copy(original) => {
                self.all.get(&connection.key(original))?.last_build.as_ref()?.source.clone()
            }
            input => input,
        };
        let key = connection.key(build.structure);
        self.all.get_mut(&key)?.last_build = Some(LastBuild { mode: build.mode, source });
        Some(key)
    }

    fn mark_skipped(&mut self, key: ObjectKey) {
        let structure = &self.all[&key];
        if let Some(LastBuild { source: BuildSource::Input { is_top, .. }, .. }) = structure.last_build {
            self.skipped.insert(BuildOrder { is_top, creation_order: structure.creation_order }, key);
        }
    }

    /// Notes a build in a frame that is left out. Of those, only the last of each structure gets a row.
    pub fn add_skipped_build(&mut self, connection: ConnectionId, build: StructureBuild) {
        if let Some(key) = self.set_last_build(connection, build) {
            self.mark_skipped(key);
        }
    }

    /// Gives rows to the skipped builds of structures that still exist. Call it before each submit that is kept.
    pub fn list_skipped_builds(&mut self, submit_ns: u64, first_erg: u32) {
        for key in take(&mut self.skipped).into_values() {
            if self.all[&key].destroyed_ns.is_none_or(|destroyed_ns| destroyed_ns >= submit_ns) {
                self.add_row(key, None, first_erg);
            }
        }
    }

    pub fn add_build(&mut self, connection: ConnectionId, erg: u32, build: StructureBuild) {
        if let Some(key) = self.set_last_build(connection, build) {
            self.add_row(key, Some(erg), erg);
        }
    }

    /// Returns the first row of a list of instances, which is added unless it is there. `None` if the table is full.
    fn add_instances(
        &mut self,
        connection: ConnectionId,
        instances: &[Instance],
        input_hash: u64,
    ) -> Option<u32> {
        let placed_build = |instance: &Instance| {
            Some(self.all.get(&connection.key(instance.structure?))?.first_row_of_input?.build)
        };
        let builds: Vec<_> = instances.iter().map(placed_build).collect();
        let key = InstanceListKey { input_hash, builds_hash: ergscope_protocol::hash(&builds) };
        if let Some(&first) = self.instance_lists.get(&key) {
            return Some(first);
        }

        let first = self.instance_count;
        self.instance_count =
            first.checked_add(instances.len() as u32).filter(|&end| end <= MAX_STRUCTURE_ROWS)?;
        self.unwritten_instances.extend(instances.iter().zip(builds).map(|(instance, build)| {
            schema::Instance {
                build,
                custom_index: instance.custom_index,
                mask: instance.mask,
                transform: json(instance.transform),
            }
        }));
        self.instance_lists.insert(key, first);
        Some(first)
    }

    /// Adds a row for the last build of a structure.
    fn add_row(&mut self, key: ObjectKey, erg: Option<u32>, since_erg: u32) {
        let Some(LastBuild { mode, source }) = self.all[&key].last_build.clone() else { return };
        let BuildSource::Input { is_top, flags, geometries, primitives, content } = source else { return };
        if self.build_count == MAX_STRUCTURE_ROWS {
            return self.notices.add(NoticeKind::UnreadInputs, TABLE_IS_FULL, 1);
        }

        let mut extent = None;
        let mut first_instance = None;
        match &content {
            Ok((BuildInput::Geometry(geometry), _)) => extent = *geometry,
            Ok((BuildInput::Instances(instances), hash)) => {
                first_instance = self.add_instances(key.connection, instances, *hash);
                self.notices.add(NoticeKind::UnreadInputs, TABLE_IS_FULL, first_instance.is_none().into());
            }
            Err(why) => self.notices.add(NoticeKind::UnreadInputs, why, 1),
        }

        let input_hash = content.ok().map(|(_, hash)| hash);
        let Some(structure) = self.all.get_mut(&key) else { return };
        let id = *structure.id.get_or_insert_with(|| {
            self.listed.push(key);
            self.listed.len() as u32 - 1
        });
        let has_same_input = input_hash.is_some()
            && structure.first_row_of_input.is_some_and(|row| row.input_hash == input_hash);
        if !has_same_input {
            structure.first_row_of_input = Some(FirstRowOfInput { build: self.build_count, input_hash });
        }

        self.build_count += 1;
        self.unwritten_builds.push(schema::Build {
            erg,
            since_erg,
            structure: id,
            level: if is_top { Level::Top } else { Level::Bottom },
            mode,
            flags,
            geometries,
            primitives,
            input_hash: input_hash.map(|hash| format!("{hash:016x}")),
            bounds: extent.map(|extent| json(extent.bounds)),
            edges: extent.map(|extent| json(extent.edges)),
            first_instance,
        });
    }

    /// The ergs so far are discarded. What they built still exists, so their builds count as skipped.
    pub fn discard_work(&mut self) {
        for key in take(&mut self.listed) {
            self.mark_skipped(key);
        }
        for structure in self.all.values_mut() {
            structure.id = None;
            structure.first_row_of_input = None;
        }
        *self = Self {
            all: take(&mut self.all),
            skipped: take(&mut self.skipped),
            is_discarded: true,
            ..Self::default()
        };
    }

    pub fn write(&mut self, writer: &mut Writer, origin_ns: u64) -> Result<()> {
        if take(&mut self.is_discarded) {
            writer.replace::<schema::Structure>(&[])?;
            writer.replace::<schema::Build>(&[])?;
            writer.replace::<schema::Instance>(&[])?;
        }
        if self.listed.is_empty() {
            return Ok(());
        }

        // Names and times of destruction may still change, so this table is written whole each time.
        let mut rows = Vec::new();
        for (id, key) in (0..).zip(&self.listed) {
            let structure = &self.all[key];
            let destroyed_ns = structure.destroyed_ns.map(|host_ns| host_ns.saturating_sub(origin_ns));
            rows.push(schema::Structure {
                id,
                name: structure.name.clone(),
                bytes: structure.bytes,
                destroyed_ns,
            });
        }
        writer.replace(&rows)?;
        writer.append(&take(&mut self.unwritten_builds))?;
        writer.append(&take(&mut self.unwritten_instances))
    }
}
