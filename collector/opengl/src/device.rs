//! What a context can do, how it is timed, and the device and track that stand for it in the capture.

use ergscope_model::{DeviceInfo, NoticeKind, Timing};
use ergscope_probe::{new_id, notice, send};
use ergscope_protocol::record::{ObjectId, Record};
use parking_lot::Mutex;

use crate::gl::{self, Gl};

const SOFTWARE: [&str; 4] = ["llvmpipe", "softpipe", "SwiftShader", "swrast"];
/// Freedreno calls an Adreno `FD` and its number.
const TILERS: [&str; 9] = ["Mali", "Adreno", "FD6", "FD7", "PowerVR", "V3D", "VC4", "Apple", "Vivante"];
/// NVIDIA's driver 580 starts when its buffer is full. That took 410 draws with a change of program each.
const NVIDIA_HELD_ERGS: u32 = 256;
const COMPATIBILITY_BIT: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Policy {
    /// Never `Auto`.
    pub timing: Timing,
    /// Whether a stamp waits for the GPU and reads the CPU's clock. llvmpipe (seen in 22.3) takes a timestamp in each
    /// tile as it gets to it, so its own stamps do not bracket the work.
    pub stamps_on_cpu: bool,
}

impl Policy {
    fn choose(requested: Timing, is_software: bool, is_tiled: bool, has_timers: bool) -> Self {
        let timing = match ergscope_probe::timing_on(requested, is_software, is_tiled || !has_timers) {
            Timing::Erg if !has_timers => Timing::Isolated,
            chosen => chosen,
        };
        Self { timing, stamps_on_cpu: !has_timers || (is_software && timing != Timing::Erg) }
    }
}

#[derive(Clone, Copy)]
pub struct Device {
    pub id: ObjectId,
    pub gl: Gl,
    pub policy: Policy,
    pub stamp_bits: u32,
    pub is_software: bool,
    /// A flush in the middle of a pass makes a tiled GPU store and load its targets, so the probe adds none there.
    pub is_tiled: bool,
    /// How many ergs the driver can be trusted to hold back until a flush, where that is known.
    pub max_held_ergs: Option<u32>,
    /// `None` if none are wanted, or else why there are none.
    pub statistics: Option<Result<(), &'static str>>,
    /// Without a barrier after they begin, NVIDIA's driver 580 puts 6 µs of the statistics' cost into the next draw.
    pub counts_need_barrier: bool,
    pub has_fixed_function: bool,
    pub has_programs: bool,
    pub has_pack_buffers: bool,
    pub has_query_buffers: bool,
    pub has_ticks: bool,
    pub reports_disjoint: bool,
}

/// Whether it is ES, the version, and what the driver adds of its own.
pub fn parse_version(text: &str) -> Option<(bool, (u32, u32), &str)> {
    let from_number = text.trim_start_matches(|it: char| !it.is_ascii_digit());
    let (number, rest) = from_number.split_once(' ').unwrap_or((from_number, ""));
    let mut parts = number.split('.').map(|part| part.parse().ok());
    let driver = rest.split_once("Profile)").map_or(rest, |(_, driver)| driver).trim();
    Some((text.starts_with("OpenGL ES"), (parts.next()??, parts.next()??), driver))
}

pub fn extensions(gl: &Gl) -> Vec<String> {
    if parse_version(&gl.string(gl::VERSION)).is_some_and(|(_, version, _)| version >= (3, 0)) {
        (0..gl.integer(gl::NUM_EXTENSIONS)).map(|it| gl.nth_string(gl::EXTENSIONS, it)).collect()
    } else {
        gl.string(gl::EXTENSIONS).split(' ').map(str::to_owned).collect()
    }
}

impl Device {
    /// Of the current context.
    pub fn examine(gl: Gl) -> Option<Self> {
        let text = gl.string(gl::VERSION);
        let name = gl.string(gl::RENDERER);
        let (is_es, version, driver) = parse_version(&text)?;
        let extensions = extensions(&gl);
        let has = |extension: &str| extensions.iter().any(|it| it == extension);
        let desktop_has = |since: (u32, u32), extension: &str| !is_es && (version >= since || has(extension));

        let reports_disjoint = is_es && has("GL_EXT_disjoint_timer_query");
        let has_queries = reports_disjoint || desktop_has((3, 3), "GL_ARB_timer_query");
        let stamp_bits = if has_queries { gl.stamp_bits() } else { 0 };
        let [software, is_tiled] =
            [&SOFTWARE[..], &TILERS].map(|words| words.iter().any(|it| name.contains(it)));
        let policy = Policy::choose(ergscope_probe::config().timing, software, is_tiled, stamp_bits > 0);
        let statistics = ergscope_probe::statistics_on(policy.timing, name.contains("Intel"));
        let info = DeviceInfo {
            name,
            driver: driver.to_owned(),
            api: format!("OpenGL {}{}.{}", if is_es { "ES " } else { "" }, version.0, version.1),
            software,
            timing: policy.timing,
        };
        let id = announce(info, || {
            if policy.timing == Timing::Erg && (software || is_tiled) {
                notice(NoticeKind::UnreliableStamps, "", 1);
            } else if stamp_bits == 0 && !software {
                let why = "This context has no timestamps, so the probe waited for the GPU and read the CPU's clock, \
                    which makes times and frames longer";
                notice(NoticeKind::SourceLimit, why, 1);
            }
            // It serves NVIDIA's counters. Mesa 22.3 has the extension before ES 3.2 too, and then refuses the call.
            (driver.contains("NVIDIA") && has("GL_EXT_memory_object")).then(|| gl.uuid())
        });
        let counts = has_queries && desktop_has((4, 6), "GL_ARB_pipeline_statistics_query");
        let why_none = if is_es { "OpenGL ES has none" } else { "the driver has none" };
        Some(Self {
            id,
            gl,
            policy,
            stamp_bits,
            is_software: software,
            is_tiled,
            // llvmpipe starts whenever the framebuffer changes.
            max_held_ergs: if software {
                Some(0)
            } else {
                driver.contains("NVIDIA").then_some(NVIDIA_HELD_ERGS)
            },
            statistics: statistics.map(|allowed| counts.then_some(()).ok_or(why_none).and(allowed)),
            counts_need_barrier: driver.contains("NVIDIA") && version >= (4, 4),
            has_fixed_function: match version {
                _ if is_es => version < (2, 0),
                (3, 1) => has("GL_ARB_compatibility"),
                _ => version < (3, 1) || gl.integer(gl::CONTEXT_PROFILE_MASK) & COMPATIBILITY_BIT != 0,
            },
            has_programs: version >= (2, 0),
            has_pack_buffers: version >= if is_es { (3, 0) } else { (2, 1) },
            has_query_buffers: desktop_has((4, 4), "GL_ARB_query_buffer_object")
                || has("GL_AMD_query_buffer_object"),
            has_ticks: stamp_bits > 0 && (!is_es || version >= (3, 0)),
            reports_disjoint,
        })
    }
}

/// Contexts that are alike share a device. `first` runs for a new one, and returns its GPU.
fn announce(info: DeviceInfo, first: impl FnOnce() -> Option<[u8; 16]>) -> ObjectId {
    static KNOWN: Mutex<Vec<(DeviceInfo, ObjectId)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock();
    known.iter().find(|(other, _)| *other == info).map(|&(_, id)| id).unwrap_or_else(|| {
        let id = new_id();
        send(Record::Device { id, info: info.clone(), uuid: first() });
        known.push((info, id));
        id
    })
}

/// A context's track. A later context takes it over, so a program that makes many in turn has few.
pub struct Track {
    pub id: ObjectId,
    device: ObjectId,
}

/// How many there are, and the device and id of those that are free.
static TRACKS: Mutex<(u32, Vec<(ObjectId, ObjectId)>)> = Mutex::new((0, Vec::new()));

impl Track {
    pub fn take(device: ObjectId) -> Self {
        let (count, free) = &mut *TRACKS.lock();
        let id = free.iter().position(|it| it.0 == device).map(|at| free.remove(at).1).unwrap_or_else(|| {
            let id = new_id();
            *count += 1;
            send(Record::Queue { id, device, name: format!("Context {count}") });
            id
        });
        Self { id, device }
    }
}

impl Drop for Track {
    fn drop(&mut self) {
        TRACKS.lock().1.push((self.device, self.id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_drivers_write_them() {
        for (text, expected) in [
            ("4.5 (Core Profile) Mesa 22.3.6", Some((false, (4, 5), "Mesa 22.3.6"))),
            ("4.6.0 NVIDIA 580.65.06", Some((false, (4, 6), "NVIDIA 580.65.06"))),
            ("OpenGL ES 3.2 Mesa 22.3.6", Some((true, (3, 2), "Mesa 22.3.6"))),
            ("OpenGL ES-CM 1.1", Some((true, (1, 1), ""))),
            ("", None),
        ] {
            assert_eq!(parse_version(text), expected);
        }
    }

    #[test]
    fn timing_follows_the_device() {
        let pick = |requested, software, tiled, timers| {
            let policy = Policy::choose(requested, software, tiled, timers);
            (policy.timing, policy.stamps_on_cpu)
        };
        assert_eq!(pick(Timing::Auto, false, false, true), (Timing::Erg, false));
        assert_eq!(pick(Timing::Auto, false, true, true), (Timing::Pass, false));
        assert_eq!(pick(Timing::Auto, true, false, true), (Timing::Isolated, true));
        assert_eq!(pick(Timing::Erg, true, false, true), (Timing::Erg, false));
        assert_eq!(pick(Timing::Auto, false, true, false), (Timing::Pass, true));
        assert_eq!(pick(Timing::Erg, false, false, false), (Timing::Isolated, true));
    }
}
