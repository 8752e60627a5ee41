//! Decides for each row whether its change is more than noise.

pub mod machine_load;
pub mod measures;
pub mod new_work;
pub mod noise;
pub mod sides;
