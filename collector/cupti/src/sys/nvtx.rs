//! From `nvtx3/nvToolsExt.h`: how NVTX hands its calls to a tool.

use std::ffi::{c_int, c_void};

/// NVTX passes this to the tool's `InitializeInjectionNvtx2`.
pub type GetExportTable = unsafe extern "C" fn(u32) -> *const Callbacks;
/// Gives a module's table and its length. Each entry points at the address of one of NVTX's functions.
pub type GetFunctionTable = unsafe extern "C" fn(u32, *mut *const *mut usize, *mut u32) -> c_int;

constants! {
    CALLBACKS: u32 = 1, "NVTX_ETID_CALLBACKS";

    CORE: u32 = 1, "NVTX_CB_MODULE_CORE";
    DRIVER: u32 = 2, "NVTX_CB_MODULE_CUDA";
    RUNTIME: u32 = 4, "NVTX_CB_MODULE_CUDART";
    DOMAINS: u32 = 5, "NVTX_CB_MODULE_CORE2";

    RANGE_START_EX: usize = 4, "NVTX_CBID_CORE_RangeStartEx";
    RANGE_START_A: usize = 5, "NVTX_CBID_CORE_RangeStartA";
    RANGE_START_W: usize = 6, "NVTX_CBID_CORE_RangeStartW";
    RANGE_END: usize = 7, "NVTX_CBID_CORE_RangeEnd";
    RANGE_PUSH_EX: usize = 8, "NVTX_CBID_CORE_RangePushEx";
    RANGE_PUSH_A: usize = 9, "NVTX_CBID_CORE_RangePushA";
    RANGE_PUSH_W: usize = 10, "NVTX_CBID_CORE_RangePushW";
    RANGE_POP: usize = 11, "NVTX_CBID_CORE_RangePop";
    NAME_OS_THREAD_A: usize = 14, "NVTX_CBID_CORE_NameOsThreadA";
    NAME_OS_THREAD_W: usize = 15, "NVTX_CBID_CORE_NameOsThreadW";

    DOMAIN_RANGE_START_EX: usize = 2, "NVTX_CBID_CORE2_DomainRangeStartEx";
    DOMAIN_RANGE_END: usize = 3, "NVTX_CBID_CORE2_DomainRangeEnd";
    DOMAIN_RANGE_PUSH_EX: usize = 4, "NVTX_CBID_CORE2_DomainRangePushEx";
    DOMAIN_RANGE_POP: usize = 5, "NVTX_CBID_CORE2_DomainRangePop";
    DOMAIN_REGISTER_STRING_A: usize = 10, "NVTX_CBID_CORE2_DomainRegisterStringA";
    DOMAIN_REGISTER_STRING_W: usize = 11, "NVTX_CBID_CORE2_DomainRegisterStringW";
    DOMAIN_CREATE_A: usize = 12, "NVTX_CBID_CORE2_DomainCreateA";
    DOMAIN_CREATE_W: usize = 13, "NVTX_CBID_CORE2_DomainCreateW";

    NAME_CU_STREAM_A: usize = 5, "NVTX_CBID_CUDA_NameCuStreamA";
    NAME_CU_STREAM_W: usize = 6, "NVTX_CBID_CUDA_NameCuStreamW";
    NAME_CUDA_STREAM_A: usize = 3, "NVTX_CBID_CUDART_NameCudaStreamA";
    NAME_CUDA_STREAM_W: usize = 4, "NVTX_CBID_CUDART_NameCudaStreamW";

    MESSAGE_ASCII: i32 = 1, "NVTX_MESSAGE_TYPE_ASCII";
    MESSAGE_WIDE: i32 = 2, "NVTX_MESSAGE_TYPE_UNICODE";
    MESSAGE_REGISTERED: i32 = 3, "NVTX_MESSAGE_TYPE_REGISTERED";
}

structs! {
    STRUCTS;
    Callbacks = "NvtxExportTableCallbacks" {
        struct_size: usize = "struct_size",
        get_function_table: Option<GetFunctionTable> = "GetModuleFunctionTable",
    }
    Attributes = "nvtxEventAttributes_t" {
        _colour_and_payload: [u64; 4],
        message_type: i32 = "messageType",
        message: *const c_void = "message",
    }
}
