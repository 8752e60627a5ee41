//! The part of CUPTI that knows a chip's metrics: which exist, which fit one pass, and what they come to.

use std::ffi::{CString, c_char};

use ergscope_cupti::sys::pm_sampling::*;
use ergscope_cupti::{Cupti, Result, string};

/// A list of names as an array of C strings.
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
    unsafe { cupti.call_with("cuptiProfilerInitialize", InitializeProfiler::default()) }.map(drop)
}

pub struct Chip {
    pub cupti: Cupti,
    pub name: String,
    /// Which counters this device lets us read. Without it, all of the chip's are assumed.
    pub availability: Option<Vec<u8>>,
}

/// CUPTI's host object, which lists a chip's metrics and works out their values.
pub struct Host {
    cupti: Cupti,
    handle: usize,
    /// The names of the chip and the group, to which CUPTI keeps pointers.
    _names: [CString; 2],
}

impl Chip {
    /// Whether this CUPTI knows groups of metrics, which lets more of them share a pass. CUPTI 13.0 does not.
    pub fn takes_groups(&self) -> bool {
        self.cupti.has("cuptiProfilerHostGetSinglePassSets")
    }

    pub fn host(&self, group: Option<&str>) -> Result<Host> {
        let chip_name = CString::new(self.name.as_str()).unwrap_or_default();
        let group_name = CString::new(group.unwrap_or_default()).unwrap_or_default();
        let availability = self.availability.as_ref().map_or(std::ptr::null(), |image| image.as_ptr());
        let mut request = InitializeHost {
            kind: PM_SAMPLING,
            chip: chip_name.as_ptr(),
            availability,
            ..InitializeHost::default()
        };
        if group.is_some() {
            request.group = group_name.as_ptr();
        }
        // SAFETY: the strings and the image outlive the host.
        let handle = unsafe { self.cupti.call_with("cuptiProfilerHostInitialize", request) }?.host;
        Ok(Host { cupti: self.cupti, handle, _names: [chip_name, group_name] })
    }

    /// Returns the configuration that samples these metrics, if they fit one pass.
    pub fn configuration(&self, group: Option<&str>, metrics: &[String]) -> Option<Vec<u8>> {
        let owner = self.host(group).ok()?;
        let names = Names::new(metrics);
        let cupti = self.cupti;
        let host = owner.handle;
        let count = metrics.len();
        // SAFETY: the host is live, and each pointer goes with its count or size.
        unsafe {
            let request = AddMetrics { host, names: names.pointers.as_ptr(), count, ..AddMetrics::default() };
            cupti.call_with("cuptiProfilerHostConfigAddMetrics", request).ok()?;
            let size = cupti
                .call_with("cuptiProfilerHostGetConfigImageSize", ImageSize { host, ..ImageSize::default() })
                .ok()?
                .size;
            let mut image = vec![0; size];
            let request = Image { host, size, image: image.as_mut_ptr(), ..Image::default() };
            cupti.call_with("cuptiProfilerHostGetConfigImage", request).ok()?;
            let request = Passes { size, image: image.as_ptr(), ..Passes::default() };
            (cupti.call_with("cuptiProfilerHostGetNumOfPasses", request).ok()?.passes == 1).then_some(image)
        }
    }
}

impl Host {
    /// Lists the chip's metrics, without the suffixes that say how they are summed.
    pub fn base_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for kind in [COUNTERS, RATIOS, THROUGHPUTS] {
            let request = BaseMetrics { host: self.handle, kind, ..BaseMetrics::default() };
            // SAFETY: the host is live, and owns the list of strings that it returns.
            unsafe {
                let list = self.cupti.call_with("cuptiProfilerHostGetBaseMetrics", request)?;
                names.extend((0..list.count).filter_map(|position| string(*list.names.add(position))));
            }
        }
        Ok(names)
    }

    /// Returns the values of the named metrics for one sample of a decoded image.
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
            ..Evaluate::default()
        };
        // SAFETY: the host is live, and there is room for a value for each name.
        unsafe { self.cupti.call_with("cuptiProfilerHostEvaluateToGpuValues", request) }.map(|_| values)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the host is live, and is not used again.
        let _ = unsafe {
            self.cupti.call_with(
                "cuptiProfilerHostDeinitialize",
                DeinitializeHost { host: self.handle, ..DeinitializeHost::default() },
            )
        };
    }
}
