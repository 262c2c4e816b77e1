//! The fixed limits. Past one, the answer is a quick refusal that names it.

pub(crate) const MIB: usize = 1 << 20;

pub(crate) const FRAME_BYTES: usize = 32 * MIB;
pub(crate) const FRAME_VALUES: usize = 2_000_000;
/// The most that `tools.max-result-bytes` may be.
pub(crate) const RESULT_BYTES: usize = MIB;
/// The largest file that can be changed, or whose hash a read reports.
pub(crate) const FILE_BYTES: usize = 16 * MIB;
pub(crate) const FILES_IN_CHANGE: usize = 1000;
pub(crate) const LIVE_REQUESTS: usize = 256;
pub(crate) const RUNNING_COMMANDS: usize = 32;
pub(crate) const CALLS_IN_FLIGHT: usize = 256;
pub(crate) const LOG_BYTES: usize = 256 * MIB;
/// Of a sparse file that a command made. Reading takes as long for holes as for data.
pub(crate) const LARGEST_HOLES: u64 = 256 * MIB as u64;
