//! Statistics of a list of numbers.

pub fn median(sorted: &[u64]) -> Option<f64> {
    Some((*sorted.get(sorted.len().checked_sub(1)? / 2)? as f64 + sorted[sorted.len() / 2] as f64) / 2.0)
}
