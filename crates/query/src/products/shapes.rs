//! Reads the dimensions of a matrix product from its operator and its shapes.

use ergscope_model::callers::{Shapes, TensorShape};

/// `batch` products of a matrix of `m` by `k` with one of `k` by `n`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Product {
    pub batch: u64,
    pub m: u64,
    pub k: u64,
    pub n: u64,
    pub data_type: String,
}

fn count_of(sizes: &[u64]) -> Option<u64> {
    sizes.iter().try_fold(1, |count: u64, &size| count.checked_mul(size))
}

impl Product {
    /// Returns `None` for any other operator, and for shapes that do not fit together.
    pub fn of(operator: &str, shapes: &str) -> Option<Self> {
        let name = operator.strip_prefix("aten::")?;
        let name = name.split('.').next()?.trim_end_matches('_');
        // The operators that add to a product take what they add first.
        let first_factor = match name {
            "mm" | "bmm" | "matmul" | "linear" | "_scaled_mm" | "_int_mm" => 0,
            "addmm" | "baddbmm" | "addbmm" | "_addmm_activation" => 1,
            _ => return None,
        };
        let Shapes(tensors) = shapes.parse().ok()?;
        let [left, right, ..] = tensors.get(first_factor..)? else { return None };
        Self::of_factors(left, right, name == "linear")
    }

    fn of_factors(left: &TensorShape, right: &TensorShape, is_right_transposed: bool) -> Option<Self> {
        let (&k, rows) = left.sizes.split_last()?;
        let (right_batch, &[right_rows, right_columns]) = right.sizes.split_last_chunk()?;
        let (right_k, n) =
            if is_right_transposed { (right_columns, right_rows) } else { (right_rows, right_columns) };
        let (batch, m) = match rows.split_last() {
            _ if right_batch.is_empty() => (1, count_of(rows)?),
            Some((&m, left_batch)) if left_batch == right_batch => (count_of(left_batch)?, m),
            _ => return None,
        };
        (k == right_k).then(|| Self { batch, m, k, n, data_type: left.data_type.clone() })
    }

    /// A multiplication and an addition count as two operations.
    pub fn flops(&self) -> f64 {
        2.0 * [self.batch, self.m, self.k, self.n].iter().map(|&size| size as f64).product::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_has_its_factors() {
        for (operator, shapes, dimensions) in [
            ("aten::mm", "float32[2, 3], float32[3, 5]", Some([1, 2, 3, 5])),
            ("aten::mm", "float32[2, 3], float32[3, 5], float32[2, 5]", Some([1, 2, 3, 5])),
            ("aten::addmm", "float32[5], float32[2, 3], float32[3, 5]", Some([1, 2, 3, 5])),
            ("aten::baddbmm", "float32[7, 2, 5], float32[7, 2, 3], float32[7, 3, 5]", Some([7, 2, 3, 5])),
            ("aten::linear", "float32[7, 2, 3], float32[5, 3], float32[5]", Some([1, 14, 3, 5])),
            ("aten::mm", "float32[2, 3], float32[4, 5]", None),
            ("aten::mul", "float32[3, 3], float32[3, 3]", None),
            ("aten::mm", "other shapes", None),
        ] {
            let found =
                Product::of(operator, shapes).map(|product| [product.batch, product.m, product.k, product.n]);
            assert_eq!(found, dimensions, "{operator}({shapes})");
        }
    }
}
