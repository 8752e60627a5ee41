//! Gives CUDA's devices, streams and threads the same kind of ids and definitions that the other APIs' probes send.

use std::collections::{HashMap, HashSet};

use ergscope_model::DeviceInfo;
use ergscope_protocol::cuda::Stream;
use ergscope_protocol::record::{ObjectId, Uuid};

use crate::items::{ConnectionId, Definition, Object, ObjectKey};

/// CUDA's objects are numbered from here, far above the ids that a probe gives out.
const FIRST_ID: u64 = 1 << 62;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Handle {
    Device(u32),
    Stream(Stream),
    Thread(u32),
    StackSamples(u32),
    Steps,
}

#[derive(Default)]
pub struct CudaObjects {
    ids: HashMap<(ConnectionId, Handle), ObjectId>,
    defined_devices: HashSet<ObjectKey>,
    /// The definitions that have yet to be passed on. They must go before any work that uses them.
    pub new_definitions: Vec<Definition>,
}

impl CudaObjects {
    /// Returns the key of a handle, and whether the handle is new.
    fn key(&mut self, connection: ConnectionId, handle: Handle) -> (ObjectKey, bool) {
        let unused_id = ObjectId(FIRST_ID + self.ids.len() as u64);
        let id = *self.ids.entry((connection, handle)).or_insert(unused_id);
        (connection.key(id), id == unused_id)
    }

    pub fn add_device(&mut self, connection: ConnectionId, number: u32, info: DeviceInfo, uuid: Uuid) {
        let (key, _) = self.key(connection, Handle::Device(number));
        if self.defined_devices.insert(key) {
            self.new_definitions.push(Definition::Object(key, Object::Device { info, uuid: Some(uuid) }));
        }
    }

    pub fn stream(&mut self, connection: ConnectionId, stream: Stream) -> ObjectKey {
        let (key, is_new) = self.key(connection, Handle::Stream(stream));
        if is_new {
            let (device, _) = self.key(connection, Handle::Device(stream.device));
            let name = match stream {
                Stream { device: 0, id, .. } => format!("Stream {id}"),
                Stream { device, id, .. } => format!("GPU {device}, stream {id}"),
            };
            self.new_definitions.push(Definition::Object(key, Object::Queue { device: device.id, name }));
        }
        key
    }

    pub fn thread(&mut self, connection: ConnectionId, os_id: u32) -> ObjectKey {
        let (key, is_new) = self.key(connection, Handle::Thread(os_id));
        if is_new {
            self.new_definitions.push(Definition::Object(key, Object::Thread { os_id, name: String::new() }));
        }
        key
    }

    pub fn device(&mut self, connection: ConnectionId, number: u32) -> ObjectKey {
        self.key(connection, Handle::Device(number)).0
    }

    /// Returns the track for the samples of a thread's stack.
    pub fn stack_samples(&mut self, connection: ConnectionId, os_id: u32) -> ObjectKey {
        let thread = self.thread(connection, os_id).id;
        let (key, is_new) = self.key(connection, Handle::StackSamples(os_id));
        self.new_definitions
            .extend(is_new.then_some(Definition::Object(key, Object::StackSamples { thread })));
        key
    }

    /// Returns the track for the steps of a process.
    pub fn steps(&mut self, connection: ConnectionId) -> ObjectKey {
        let (key, is_new) = self.key(connection, Handle::Steps);
        self.new_definitions.extend(is_new.then_some(Definition::Object(key, Object::Steps)));
        key
    }

    pub fn name(&mut self, key: ObjectKey, name: String) {
        self.new_definitions.push(Definition::Name(key, name));
    }
}
