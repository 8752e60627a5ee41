//! What the columns of each generation of PresentMon say about one present.

use super::chains::ChainKey;
use crate::Result;
use crate::import::build::MS;
use crate::import::build::sensors::Sensor;
use crate::import::input::{Header, Row, Table, file_name};

pub const SENSORS: &[Sensor] = &[
    Sensor::or_zero("GPUUtilization", "%"),
    Sensor::or_zero("GPU0Util(%)", "%"),
    Sensor::new("MsCPUBusy", "ms"),
    Sensor::new("CPUBusy", "ms"),
    Sensor::or_zero("MsCPUWait", "ms"),
    Sensor::or_zero("CPUWait", "ms"),
    Sensor::or_zero("MsGPUWait", "ms"),
    Sensor::or_zero("GPUWait", "ms"),
    Sensor::or_zero("MsGPULatency", "ms"),
    Sensor::or_zero("GPULatency", "ms"),
    Sensor::new("MsBetweenDisplayChange", "ms"),
    Sensor::new("DisplayedTime", "ms"),
    Sensor::new("MsUntilDisplayed", "ms"),
    Sensor::new("DisplayLatency", "ms"),
    Sensor::new("MsUntilRenderComplete", "ms"),
    Sensor::new("MsRenderPresentLatency", "ms"),
    Sensor::or_zero("MsInPresentAPI", "ms"),
    Sensor::new("MsPCLatency", "ms"),
    Sensor::new("MsSinceInput", "ms"),
    Sensor::new("MsAllInputToPhotonLatency", "ms"),
    Sensor::new("AllInputToPhotonLatency", "ms"),
    Sensor::new("MsClickToPhotonLatency", "ms"),
    Sensor::new("ClickToPhotonLatency", "ms"),
    Sensor::new("MsInstrumentedLatency", "ms"),
    Sensor::new("InstrumentedLatency", "ms"),
    Sensor::or_zero("MsAnimationError", "ms"),
    Sensor::or_zero("AnimationError", "ms"),
    Sensor::or_zero("MsVideoBusy", "ms"),
    Sensor::or_zero("VideoBusy", "ms"),
    Sensor::or_zero("MsGPUVideoActive", "ms"),
    Sensor::or_zero("Render Queue Depth", "frames"),
    Sensor::new("GPUFrequency", "MHz").named("sm_clock"),
    Sensor::new("GPU0Clk(MHz)", "MHz").named("sm_clock"),
    Sensor::new("GPUMemoryFrequency", "MHz").named("memory_clock"),
    Sensor::new("GPU0MemClk(MHz)", "MHz").named("memory_clock"),
    Sensor::new("GPUTemperature", "°C").named("temperature"),
    Sensor::new("GPU0Temp(C)", "°C").named("temperature"),
    Sensor::new("NV Pwr(W) (API)", "W").named("power"),
    // On some GPUs these are the chip's power, and not the board's.
    Sensor::new("GPUPower", "W"),
    Sensor::new("AMDPwr(W) (API)", "W"),
    Sensor::new("GPUOnlyPwr(W) (API)", "W"),
    Sensor::new("PCAT Power Total(W)", "W"),
    Sensor::or_zero("GPU1Util(%)", "%"),
    Sensor::new("GPU1Clk(MHz)", "MHz"),
    Sensor::new("GPU1MemClk(MHz)", "MHz"),
    Sensor::new("GPU1Temp(C)", "°C"),
    Sensor::or_zero("CPUUtilization", "%"),
    Sensor::or_zero("CPUUtil(%)", "%"),
    Sensor::new("CPUFrequency", "MHz"),
    Sensor::new("CPUClk(MHz)", "MHz"),
    Sensor::new("CPUPower", "W"),
    Sensor::new("CPU Package Power(W)", "W"),
    Sensor::new("CPUTemperature", "°C"),
    Sensor::new("CPU Package Temp(C)", "°C"),
];

pub struct Columns {
    application: Option<usize>,
    process: Option<usize>,
    address: Option<usize>,
    pub between_presents: Option<usize>,
    between_starts: Option<usize>,
    cpu_busy: Option<usize>,
    cpu_wait: Option<usize>,
    gpu_busy: Option<usize>,
    /// The GPU's busy time in 1.x, where 0 means unknown.
    gpu_active: Option<usize>,
    gpu_latency: Option<usize>,
    until_render_start: Option<usize>,
    dropped: Option<usize>,
    displayed: Option<usize>,
    frame_type: Option<usize>,
}

impl Columns {
    pub fn find(header: &Header) -> Self {
        Self {
            application: header.find("Application"),
            process: header.find("ProcessID"),
            address: header.find("SwapChainAddress"),
            between_presents: header.find("MsBetweenPresents"),
            between_starts: header.any(&["FrameTime", "CPUFrameTime", "MsBetweenAppStart"]),
            cpu_busy: header.any(&["MsCPUBusy", "CPUBusy"]),
            cpu_wait: header.any(&["MsCPUWait", "CPUWait"]),
            gpu_busy: header.any(&["MsGPUBusy", "GPUBusy"]),
            gpu_active: header.find("MsGPUActive"),
            gpu_latency: header.any(&["MsGPULatency", "GPULatency"]),
            until_render_start: header.find("MsUntilRenderStart"),
            dropped: header.find("Dropped"),
            displayed: header.any(&["DisplayedTime", "MsUntilDisplayed", "DisplayLatency"]),
            frame_type: header.find("FrameType"),
        }
    }

    pub fn has_frame_times(&self) -> bool {
        self.between_presents.or(self.between_starts).or(self.cpu_busy.and(self.cpu_wait)).is_some()
    }

    pub fn is_header(&self, row: &Row) -> bool {
        row.text(self.process).eq_ignore_ascii_case("ProcessID")
    }

    pub fn key(&self, table: &Table, row: &Row) -> Result<ChainKey> {
        let Self { application, process, address, .. } = *self;
        let name = file_name(row.text(application));
        let address = format!("{:.32}", row.text(address)).to_uppercase();
        Ok(ChainKey {
            application: format!("{name:.200}"),
            process: table.number(row, process)?.map_or("?".into(), |id| id.to_string()),
            address: format!("0x{:0>1}", address.trim_start_matches(['0', 'X'])),
        })
    }

    pub fn frame_ns(&self, table: &Table, row: &Row) -> Result<Option<u64>> {
        let ns = |column| table.duration_ns(row, column, MS);
        match self.between_presents.or(self.between_starts) {
            // A row without a swap chain may be one of totals from a spreadsheet.
            _ if row.text(self.address).is_empty() => Ok(None),
            None => Ok(ns(self.cpu_busy)?.zip(ns(self.cpu_wait)?).map(|(busy, wait)| busy + wait)),
            column => ns(column),
        }
    }

    pub fn gpu_busy_ns(&self, table: &Table, row: &Row) -> Result<Option<u64>> {
        let ns = table.duration_ns(row, self.gpu_busy.or(self.gpu_active), MS)?;
        Ok(ns.filter(|ns| *ns > 0 || self.gpu_busy.is_some()))
    }

    /// When the GPU began, counted from the present, or else from the CPU's start.
    pub fn gpu_delay_ns(&self, table: &Table, row: &Row, from_present: bool) -> Result<Option<f64>> {
        let ms = |column| table.number(row, column);
        let delay_ms = match ms(self.gpu_latency)? {
            Some(latency) if from_present => ms(self.cpu_busy)?.map(|busy| latency - busy),
            None if from_present => ms(self.until_render_start)?,
            latency => latency,
        };
        Ok(delay_ms.map(|ms| (ms * MS).round()))
    }

    /// Whether a frame was dropped, or `None` if the log did not follow frames to the display.
    pub fn is_dropped(&self, table: &Table, row: &Row) -> Result<Option<bool>> {
        Ok(match row.text(self.dropped).to_lowercase().as_str() {
            "true" | "error" => Some(true),
            "false" => Some(false),
            _ if self.dropped.is_some() => table.number(row, self.dropped)?.map(|flag| flag != 0.0),
            _ if self.displayed.is_some() => {
                Some(table.number(row, self.displayed)?.is_none_or(|ms| ms == 0.0))
            }
            _ => None,
        })
    }

    pub fn is_generated(&self, row: &Row) -> bool {
        let ordinary = ["", "NA", "Application", "Unknown", "Unspecified", "NotSet", "Repeated"];
        !ordinary.iter().any(|word| row.text(self.frame_type).eq_ignore_ascii_case(word))
    }
}
