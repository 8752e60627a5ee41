//! From `cupti_callbacks.h`.

use std::ffi::c_void;

use super::{V13_0, V13_2};

/// A callback takes the subscriber's user data, a domain, an event in that domain, and the event's data.
pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);

constants! {
    DRIVER_CALLS: u32 = 1, "CUPTI_CB_DOMAIN_DRIVER_API";
    RUNTIME_CALLS: u32 = 2, "CUPTI_CB_DOMAIN_RUNTIME_API";
    RESOURCES: u32 = 3, "CUPTI_CB_DOMAIN_RESOURCE";

    CONTEXT_CREATED: u32 = 1, "CUPTI_CBID_RESOURCE_CONTEXT_CREATED";
    CONTEXT_ENDING: u32 = 2, "CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING";
    MODULE_LOADED: u32 = 6, "CUPTI_CBID_RESOURCE_MODULE_LOADED";

    GRAPH_NODE_CREATED: u32 = 13, "CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED";
    GRAPH_NODE_CLONED: u32 = 20, "CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED";
    CALL_EXIT: u32 = 1, "CUPTI_API_EXIT";
}

/// This is above the number of every function of the driver and of the runtime.
pub const MAX_FUNCTIONS: u32 = 2000;

structs! {
    EVENTS;
    CallSite = "CUpti_CallbackData" {
        site: u32 = "callbackSite",
        _function: usize,
        /// The function's arguments, as the fields of a struct.
        arguments: *const c_void = "functionParams",
        /// For a driver's function at its exit, this points at zero if the function succeeded.
        result: *const u32 = "functionReturnValue",
        _symbol: usize,
        context: usize = "context",
        _correlation_data: [usize; 2],
        correlation: u32 = "correlationId",
    }
    Resource = "CUpti_ResourceData" {
        context: usize = "context",
        _stream: usize,
        module: *const Module = "resourceDescriptor",
    }
    /// A resource that is part of a graph.
    GraphResource = "CUpti_ResourceData" {
        _context_and_stream: [usize; 2],
        graph: *const Graph = "resourceDescriptor",
    }
    Graph = "CUpti_GraphData" {
        _graphs: [usize; 2],
        node: usize = "node",
        original_node: usize = "originalNode",
    }
    Module = "CUpti_ModuleResourceData" {
        _id: u32,
        size: usize = "cubinSize",
        cubin: *const u8 = "pCubin",
    }
    Subscription = "CUpti_SubscriberParams" {
        struct_size: usize = "structSize" since V13_0,
        _names: [usize; 3],
        allows_others: u8 = "allowMultipleSubscribers" since V13_2,
    }
}
