//! Clocks, power, temperature and memory, from NVML.

use std::time::Duration;

use ergscope_platform::now_ns;
use ergscope_protocol::record::{Record, Sample};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use crate::{Connection, Gpu};

/// NVML's values change about this often.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

type Read = fn(&Device) -> Result<f32, NvmlError>;

/// The name of each counter, the NVML function behind it, and how to read it in MHz, watts, °C or MiB.
const SENSORS: [(&str, &str, Read); 5] = [
    ("sm_clock", "nvmlDeviceGetClockInfo", |gpu| Ok(gpu.clock_info(Clock::SM)? as f32)),
    ("memory_clock", "nvmlDeviceGetClockInfo", |gpu| Ok(gpu.clock_info(Clock::Memory)? as f32)),
    ("power", "nvmlDeviceGetPowerUsage", |gpu| Ok(gpu.power_usage()? as f32 / 1000.0)),
    ("temperature", "nvmlDeviceGetTemperature", |gpu| Ok(gpu.temperature(TemperatureSensor::Gpu)? as f32)),
    ("memory_used", "nvmlDeviceGetMemoryInfo", |gpu| Ok(gpu.memory_info()?.used as f32 / (1 << 20) as f32)),
];

/// Samples the sensors until told to stop. Each reading stands for the time since the one before.
pub fn sample(gpu: &Gpu, connection: &Connection) -> Result<(), NvmlError> {
    let nvml = Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init()?;
    let hex: String = gpu.uuid.iter().map(|byte| format!("{byte:02x}")).collect();
    let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]);
    let device = nvml.device_by_uuid(format!("GPU-{}", parts.join("-")))?;
    let present = SENSORS.iter().filter(|(.., read)| read(&device).is_ok());
    let sensors: Vec<_> = present
        .map(|&(name, source, read)| (connection.counter(name, source.to_owned(), gpu), read))
        .collect();
    let mut start_ns = now_ns();
    loop {
        let is_last = connection.wait_for_stop(SAMPLE_INTERVAL);
        let end_ns = now_ns();
        for &(counter, read) in &sensors {
            let samples =
                read(&device).map(|value| Sample { start_ns, end_ns, value: Some(value), weight: None });
            connection.send(&Record::Samples { counter, samples: samples.into_iter().collect() });
        }
        start_ns = end_ns;
        if is_last {
            return Ok(());
        }
    }
}
