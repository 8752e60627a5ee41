//! How the recorder tells a probe when to record.

/// How many frames before its submit a command buffer may be recorded, and still be whole after a trigger.
pub const LEAD_FRAMES: u64 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ArmingCommand {
    /// Be armed in the frames of [`FRAMES_VARIABLE`] only.
    Wait = 0,
    Arm = 1,
    /// For good.
    Stop = 2,
}
