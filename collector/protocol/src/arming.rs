//! How the recorder tells a probe when to record.

/// How many frames before its submit a command buffer may be recorded, and still be whole after a trigger.
pub const LEAD_FRAMES: u64 = 8;

/// Whether a probe is to be armed, which means that it records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ArmingCommand {
    /// Record only in the `armed_frames` of the probe's configuration.
    Wait = 0,
    /// Record until the next command.
    Arm = 1,
    /// Stop recording, and ignore all later commands.
    Stop = 2,
}
