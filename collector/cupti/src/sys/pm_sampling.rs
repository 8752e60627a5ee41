//! From `cupti_pmsampling.h`, `cupti_profiler_host.h` and the two headers of the profiler's target. CUPTI has PM
//! sampling from 12.6 on.

use std::ffi::c_char;

use super::{V12_8, V13_2};

constants! {
    PM_SAMPLING: u32 = 1, "CUPTI_PROFILER_TYPE_PM_SAMPLING";
    EVERY_CYCLES: u32 = 0, "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL";
    EVERY_NANOSECONDS: u32 = 1, "CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL";
    KEEP_OLDEST: u32 = 0, "CUPTI_PM_SAMPLING_HARDWARE_BUFFER_APPEND_MODE_KEEP_OLDEST" since V12_8;
    IMAGE_FULL: u32 = 1, "CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL";
    COUNTERS: u32 = 0, "CUPTI_METRIC_TYPE_COUNTER";
    RATIOS: u32 = 1, "CUPTI_METRIC_TYPE_RATIO";
    THROUGHPUTS: u32 = 2, "CUPTI_METRIC_TYPE_THROUGHPUT";
}

params! {
    "structSize";
    InitializeProfiler = "CUpti_Profiler_Initialize_Params" {}
    ChipName = "CUpti_Device_GetChipName_Params" {
        device: usize = "deviceIndex",
        name: *const c_char = "pChipName",
    }
    Availability = "CUpti_PmSampling_GetCounterAvailability_Params" {
        device: usize = "deviceIndex",
        size: usize = "counterAvailabilityImageSize",
        image: *mut u8 = "pCounterAvailabilityImage",
    }
    Enable = "CUpti_PmSampling_Enable_Params" {
        device: usize = "deviceIndex",
        sampler: usize = "pPmSamplingObject",
    }
    Disable = "CUpti_PmSampling_Disable_Params" {
        sampler: usize = "pPmSamplingObject",
    }
    Start = "CUpti_PmSampling_Start_Params" {
        sampler: usize = "pPmSamplingObject",
    }
    Stop = "CUpti_PmSampling_Stop_Params" {
        sampler: usize = "pPmSamplingObject",
    }
    Configure = "CUpti_PmSampling_SetConfig_Params" {
        sampler: usize = "pPmSamplingObject",
        size: usize = "configSize",
        image: *const u8 = "pConfig",
        buffer_bytes: usize = "hardwareBufferSize",
        interval: u64 = "samplingInterval",
        trigger: u32 = "triggerMode",
        when_full: u32 = "hwBufferAppendMode" since V12_8,
    }
    DataSize = "CUpti_PmSampling_GetCounterDataSize_Params" {
        sampler: usize = "pPmSamplingObject",
        names: *const *const c_char = "pMetricNames",
        count: usize = "numMetrics",
        samples: u32 = "maxSamples",
        size: usize = "counterDataSize",
    }
    ResetData = "CUpti_PmSampling_CounterDataImage_Initialize_Params" {
        sampler: usize = "pPmSamplingObject",
        size: usize = "counterDataSize",
        image: *mut u8 = "pCounterData",
    }
    Decode = "CUpti_PmSampling_DecodeData_Params" {
        sampler: usize = "pPmSamplingObject",
        image: *mut u8 = "pCounterDataImage",
        size: usize = "counterDataImageSize",
        stop_reason: u32 = "decodeStopReason",
        overflow: u8 = "overflow",
    }
    DataInfo = "CUpti_PmSampling_GetCounterDataInfo_Params" {
        image: *const u8 = "pCounterDataImage",
        size: usize = "counterDataImageSize",
        total: usize = "numTotalSamples",
        populated: usize = "numPopulatedSamples",
        completed: usize = "numCompletedSamples",
    }
    SampleInfo = "CUpti_PmSampling_CounterData_GetSampleInfo_Params" {
        sampler: usize = "pPmSamplingObject",
        image: *const u8 = "pCounterDataImage",
        size: usize = "counterDataImageSize",
        sample: usize = "sampleIndex",
        start: u64 = "startTimestamp",
        end: u64 = "endTimestamp",
    }
    InitializeHost = "CUpti_Profiler_Host_Initialize_Params" {
        kind: u32 = "profilerType",
        chip: *const c_char = "pChipName",
        availability: *const u8 = "pCounterAvailabilityImage",
        host: usize = "pHostObject",
        group: *const c_char = "pSinglePassMetricSetName" since V13_2,
    }
    DeinitializeHost = "CUpti_Profiler_Host_Deinitialize_Params" {
        host: usize = "pHostObject",
    }
    BaseMetrics = "CUpti_Profiler_Host_GetBaseMetrics_Params" {
        host: usize = "pHostObject",
        kind: u32 = "metricType",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
    }
    AddMetrics = "CUpti_Profiler_Host_ConfigAddMetrics_Params" {
        host: usize = "pHostObject",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
    }
    ImageSize = "CUpti_Profiler_Host_GetConfigImageSize_Params" {
        host: usize = "pHostObject",
        size: usize = "configImageSize",
    }
    Image = "CUpti_Profiler_Host_GetConfigImage_Params" {
        host: usize = "pHostObject",
        size: usize = "configImageSize",
        image: *mut u8 = "pConfigImage",
    }
    Passes = "CUpti_Profiler_Host_GetNumOfPasses_Params" {
        size: usize = "configImageSize",
        image: *const u8 = "pConfigImage",
        passes: usize = "numOfPasses",
    }
    Evaluate = "CUpti_Profiler_Host_EvaluateToGpuValues_Params" {
        host: usize = "pHostObject",
        image: *const u8 = "pCounterDataImage",
        size: usize = "counterDataImageSize",
        sample: usize = "rangeIndex",
        names: *const *const c_char = "ppMetricNames",
        count: usize = "numMetrics",
        values: *mut f64 = "pMetricValues",
    }
}
