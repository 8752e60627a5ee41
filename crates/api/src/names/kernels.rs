//! Shortens the names of kernels to what tells them apart.

use std::collections::BTreeMap;

use super::{brief, short};

/// Templates that only launch the kernel which their argument names.
const LAUNCHERS: [&str; 3] = ["Kernel", "Kernel2", "device_kernel"];
/// A template argument with one of these in its name says what the kernel computes.
const FUNCTOR_MARKS: [&str; 6] = ["Functor", "functor", "Op", "_kernel", "Epilogue", "_cuda"];
/// The names that start like these wrap the functor that matters.
const WRAPPERS: [&str; 11] = [
    "gpu_kernel_impl",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "BinaryOpListAlphaFunctor",
    "BinaryOpScalar",
    "UnaryOpFunctor",
    "PointwiseOpScalar",
    "ReduceOp",
    "OpaqueType",
    "FusedOptimizerTensorListMetadata",
];
/// These words of a signature say nothing about a kernel.
const FILLERS: [&str; 7] = ["const", "operator", "lambda", "anonymous", "namespace", "unsigned", "array"];
/// A short name shows at most this many words to tell it from the others.
const MAX_WORDS: usize = 6;

struct KernelName<'a> {
    base: String,
    /// The words of the template arguments and the parameters, without namespaces.
    words: Vec<&'a str>,
    shown: Vec<&'a str>,
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let paths = text.split(|character| !is_word_character(character) && character != ':');
    paths
        .filter_map(|path| path.rsplit(':').next())
        .filter(|word| !word.is_empty() && !FILLERS.contains(word))
}

fn is_functor(word: &str) -> bool {
    let is_of_the_standard_library = matches!(word, "plus" | "minus" | "multiplies" | "divides" | "Sqrt");
    let is_marked = FUNCTOR_MARKS.iter().any(|mark| word.contains(mark));
    is_of_the_standard_library || (is_marked && !WRAPPERS.iter().any(|wrapper| word.starts_with(wrapper)))
}

impl<'a> KernelName<'a> {
    fn new(name: &'a str) -> Self {
        let bare = short(name.trim_start_matches("void "));
        let Some(end) = bare.find(['<', '(']).filter(|&end| end > 0 && !bare[..end].ends_with(' ')) else {
            return Self { base: brief(name), words: name.split('_').collect(), shown: Vec::new() };
        };
        let (base, rest) = bare.split_at(end);
        let words: Vec<_> = words_of(rest).collect();
        let is_template = rest.starts_with('<');
        match words.first() {
            Some(kernel) if is_template && LAUNCHERS.contains(&base) => {
                Self { base: brief(kernel), words, shown: Vec::new() }
            }
            _ => {
                let functor = words.iter().copied().find(|word| is_template && is_functor(word));
                Self { base: brief(base), shown: Vec::from_iter(functor), words }
            }
        }
    }

    fn text(&self) -> String {
        match self.shown.is_empty() {
            true => self.base.clone(),
            false => format!("{}<{}>", self.base, self.shown.join(", ")),
        }
    }

    fn word(&self, position: usize, with_numbers: bool) -> Option<&'a str> {
        let is_number = |word: &str| word.starts_with(|character: char| character.is_ascii_digit());
        self.words.iter().copied().filter(|word| with_numbers || !is_number(word)).nth(position)
    }
}

/// Shows in each of some kernels the first word in which they differ. A type says more than a number, so numbers
/// are the last resort.
fn show_difference(kernels: &mut [KernelName], alike: &[usize]) {
    let length = alike.iter().map(|&kernel| kernels[kernel].words.len()).max().unwrap_or(0);
    let mut places = [false, true].into_iter().flat_map(|numbers| (0..length).map(move |at| (at, numbers)));
    let differs = |&(position, with_numbers): &(usize, bool)| {
        let word = |kernel: usize| kernels[kernel].word(position, with_numbers);
        alike.iter().any(|&kernel| word(kernel) != word(alike[0]))
    };
    let Some((position, with_numbers)) = places.find(differs) else { return };
    for &kernel in alike {
        let word = kernels[kernel].word(position, with_numbers);
        kernels[kernel].shown.extend(word);
    }
}

/// Shortens one kernel's name, without regard to other kernels.
pub fn kernel(name: &str) -> String {
    KernelName::new(name).text()
}

/// Shortens the names of a capture's kernels, each of which is given once.
pub fn distinct_kernels(names: &[&str]) -> Vec<String> {
    let mut kernels: Vec<_> = names.iter().map(|name| KernelName::new(name)).collect();
    for _ in 1..MAX_WORDS {
        let mut by_text: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (position, kernel) in kernels.iter().enumerate() {
            by_text.entry(kernel.text()).or_default().push(position);
        }
        for alike in by_text.values().filter(|alike| alike.len() > 1) {
            show_difference(&mut kernels, alike);
        }
    }
    kernels.iter().map(KernelName::text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_keep_what_tells_them_apart() {
        let fill = |width: u32, data_type: &str| {
            let functor = format!("at::native::FillFunctor<{data_type}>");
            format!("void at::native::vectorized_elementwise_kernel<{width}, {functor} >(int, {functor})")
        };
        let cutlass = "cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_nt_align1";
        let cases = [
            (format!("void cutlass::Kernel2<{cutlass}>({cutlass}::Params)"), cutlass),
            (fill(2, "long"), "vectorized_elementwise_kernel<FillFunctor, long>"),
            (fill(4, "float"), "vectorized_elementwise_kernel<FillFunctor, float, 4>"),
            (fill(8, "float"), "vectorized_elementwise_kernel<FillFunctor, float, 8>"),
            ("void (anonymous namespace)::scan<int>(int*)".into(), "scan"),
            ("saxpy(float*, int)".into(), "saxpy<float>"),
            ("saxpy(double*, int)".into(), "saxpy<double>"),
            ("Memcpy HtoD (Pageable -> Device)".into(), "Memcpy HtoD (Pageable -> Device)"),
            ("triton_poi_fused_0".into(), "triton_poi_fused_0"),
        ];
        let names: Vec<_> = cases.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(distinct_kernels(&names), cases.each_ref().map(|(_, short)| *short));
        assert_eq!(kernel(&fill(4, "float")), "vectorized_elementwise_kernel<FillFunctor>");
    }
}
