//! The promises under stress: layering, races, endurance, limits, and state from earlier versions.

mod circles;
#[cfg(unix)]
mod compatibility;
#[cfg(target_os = "linux")]
mod endurance;
#[cfg(unix)]
mod first_manual;
#[cfg(unix)]
mod history_races;
mod layers;
mod limits;
mod races;
mod source;
