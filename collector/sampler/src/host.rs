//! The part of CUPTI that knows a chip's metrics: which exist, which fit one pass, and what they come to.

use std::ffi::{CString, c_char};

use ergscope_cupti::{Cupti, Result, params, string};

const PM_SAMPLING: u32 = 1;

params! {
    Initialize { kind: u32, chip: *const c_char, availability: *const u8, host: usize, group: *const c_char }
    OfHost { host: usize }
    BaseMetrics { host: usize, kind: u32, names: *const *const c_char, count: usize }
    AddMetrics { host: usize, names: *const *const c_char, count: usize }
    ImageSize { host: usize, size: usize }
    Image { host: usize, size: usize, image: *mut u8 }
    Passes { size: usize, image: *const u8, passes: usize }
    Evaluate {
        host: usize, image: *const u8, size: usize, sample: usize,
        names: *const *const c_char, count: usize, values: *mut f64,
    }
    Nothing {}
}

/// Names as C wants them.
pub struct Names {
    _owned: Vec<CString>,
    pub pointers: Vec<*const c_char>,
}

impl Names {
    pub fn new(names: &[String]) -> Self {
        let owned: Vec<_> =
            names.iter().map(|name| CString::new(name.as_str()).unwrap_or_default()).collect();
        Self { pointers: owned.iter().map(|name| name.as_ptr()).collect(), _owned: owned }
    }
}

pub fn initialize(cupti: Cupti) -> Result<()> {
    // SAFETY: the struct has no fields of its own.
    unsafe { cupti.ask("cuptiProfilerInitialize", Nothing::new()) }.map(drop)
}

pub struct Chip {
    pub cupti: Cupti,
    pub name: String,
    /// Which counters this device lets us read. Without it, all of the chip's are assumed.
    pub availability: Option<Vec<u8>>,
}

pub struct Host {
    cupti: Cupti,
    handle: usize,
    /// CUPTI keeps pointers to these.
    _names: [CString; 2],
}

impl Chip {
    /// Whether this CUPTI knows the groups, which lets more of their metrics share a pass. 13.0 does not.
    pub fn takes_groups(&self) -> bool {
        self.cupti.has("cuptiProfilerHostGetSinglePassSets")
    }

    pub fn host(&self, group: Option<&str>) -> Result<Host> {
        let names = [self.name.as_str(), group.unwrap_or_default()]
            .map(|name| CString::new(name).unwrap_or_default());
        let availability = self.availability.as_ref().map_or(std::ptr::null(), |image| image.as_ptr());
        let mut request =
            Initialize { kind: PM_SAMPLING, chip: names[0].as_ptr(), availability, ..Initialize::new() };
        match group {
            Some(_) => request.group = names[1].as_ptr(),
            None if !self.takes_groups() => request.struct_size = std::mem::offset_of!(Initialize, group),
            None => {}
        }
        // SAFETY: the strings and the image outlive the host.
        let handle = unsafe { self.cupti.ask("cuptiProfilerHostInitialize", request) }?.host;
        Ok(Host { cupti: self.cupti, handle, _names: names })
    }

    /// The configuration that samples these metrics, if they fit one pass.
    pub fn configuration(&self, group: Option<&str>, metrics: &[String]) -> Option<Vec<u8>> {
        let (owner, names, cupti) = (self.host(group).ok()?, Names::new(metrics), self.cupti);
        let (host, count) = (owner.handle, metrics.len());
        // SAFETY: the host is live, and each pointer goes with its count or size.
        unsafe {
            let request = AddMetrics { host, names: names.pointers.as_ptr(), count, ..AddMetrics::new() };
            cupti.ask("cuptiProfilerHostConfigAddMetrics", request).ok()?;
            let size = cupti
                .ask("cuptiProfilerHostGetConfigImageSize", ImageSize { host, ..ImageSize::new() })
                .ok()?
                .size;
            let mut image = vec![0; size];
            let request = Image { host, size, image: image.as_mut_ptr(), ..Image::new() };
            cupti.ask("cuptiProfilerHostGetConfigImage", request).ok()?;
            let request = Passes { size, image: image.as_ptr(), ..Passes::new() };
            (cupti.ask("cuptiProfilerHostGetNumOfPasses", request).ok()?.passes == 1).then_some(image)
        }
    }
}

impl Host {
    pub fn base_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        // Counters, ratios and throughputs.
        for kind in 0..3 {
            let request = BaseMetrics { host: self.handle, kind, ..BaseMetrics::new() };
            // SAFETY: the host is live, and owns the list of strings that it returns.
            unsafe {
                let list = self.cupti.ask("cuptiProfilerHostGetBaseMetrics", request)?;
                names.extend((0..list.count).filter_map(|position| string(*list.names.add(position))));
            }
        }
        Ok(names)
    }

    /// The metrics of one sample in a decoded image.
    pub fn evaluate(&mut self, image: &[u8], sample: usize, names: &Names) -> Result<Vec<f64>> {
        let mut values = vec![0.0; names.pointers.len()];
        let request = Evaluate {
            host: self.handle,
            image: image.as_ptr(),
            size: image.len(),
            sample,
            names: names.pointers.as_ptr(),
            count: values.len(),
            values: values.as_mut_ptr(),
            ..Evaluate::new()
        };
        // SAFETY: the host is live, and there is room for a value for each name.
        unsafe { self.cupti.ask("cuptiProfilerHostEvaluateToGpuValues", request) }.map(|_| values)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the host is live, and is not used again.
        let _ = unsafe {
            self.cupti.ask("cuptiProfilerHostDeinitialize", OfHost { host: self.handle, ..OfHost::new() })
        };
    }
}
