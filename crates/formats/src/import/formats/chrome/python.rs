//! Makes a level of a stack of a Python function, and tells libraries from the user's own code.
//!
//! Profilers cut off the folder in which a package is installed, so a library can be known only by its name.

use ergscope_model::callers::{CallerKind, SourcePath};

use super::event::without_folders;
use crate::import::build::Level;

/// The modules of Python's standard library that are written in Python and run within a program's loop.
const STANDARD_MODULES: &str = "_collections_abc _threading_local _weakrefset abc argparse ast asyncio base64 bisect \
    cProfile codecs collections concurrent contextlib contextvars copy copyreg csv ctypes dataclasses datetime \
    decimal dis encodings enum fnmatch fractions functools genericpath glob gzip hashlib heapq hmac http importlib \
    inspect io json linecache locale logging multiprocessing numbers operator os pathlib pickle pkgutil platform \
    posixpath pprint queue random re reprlib runpy selectors shutil signal socket socketserver ssl statistics string \
    subprocess tarfile tempfile textwrap threading timeit tokenize traceback types typing typing_extensions unittest \
    urllib uuid warnings weakref zipfile";
/// The packages that GPU programs commonly run in.
const PACKAGES: &str = "IPython PIL _pytest absl accelerate aiter albumentations apex bitsandbytes click cupy cv2 \
    datasets debugpy deep_gemm deepspeed diffusers einops equinox fairscale fbgemm_gpu fire flash_attn flashinfer \
    flax fsspec functorch haiku huggingface_hub hydra ipykernel jax jaxlib keras liger_kernel lightning \
    lightning_fabric lightning_utilities megatron numba numpy omegaconf optax orbax pandas peft pluggy pyarrow \
    pydantic pytorch_lightning ray safetensors scipy sentence_transformers sgl_kernel sglang sklearn sympy \
    tensorboard tensordict tensorflow tensorrt_llm timm tokenizers torch torch_geometric torchao torchaudio \
    torchdata torchmetrics torchrec torchtune torchvision tornado tqdm traitlets transformer_engine transformers \
    triton trl vllm wandb xformers zmq";
/// JAX's profiler names a file without any folder. These are the files of JAX, Flax and Optax that lie between a
/// program and its launches.
const JAX_FILES: &str = "__init__ ad ad_checkpoint api api_util array array_constructors array_creation \
    array_methods batching compiler config core custom_derivatives dispatch dtypes einsum indexing lax lax_numpy \
    linear_util mlir module partial_eval pjit profiler pxla reductions scope shard_map sharding_impls slicing \
    source_info_util stages tensor_contractions traceback_util transforms tree tree_util ufunc_api ufuncs util \
    xla_bridge xla_client";
/// A path that begins so is not from the program's folder or from a package, although it is relative.
const OUTSIDE_FOLDERS: [&str; 5] = ["../", "~", "home/", "Users/", "root/"];

fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

fn source_path(path: &str) -> SourcePath {
    // The name of generated code may quote the path of the file that it was made from.
    if path.starts_with('<') {
        return SourcePath::new(path.split_inclusive('>').next().unwrap_or(path), &[]);
    }
    let path = path.replace('\\', "/");
    let has_drive = path.get(1..3) == Some(":/");
    if has_drive || OUTSIDE_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        return SourcePath::new(&format!("/{path}"), &[]);
    }
    let source = SourcePath::new(&path, &[]);
    let is_known = match path.split_once('/') {
        Some((package, _)) => is_listed(PACKAGES, package) || is_listed(STANDARD_MODULES, package),
        None => is_listed(STANDARD_MODULES, path.trim_end_matches(".py")),
    };
    SourcePath { is_library: source.is_library || is_known, ..source }
}

/// A function in a file.
pub fn function(path: &str, line: &str, name: &str) -> Option<Level> {
    let line = line.parse().ok()?;
    let SourcePath { file, is_library } = source_path(path);
    // Python writes the methods of dataclasses and named tuples itself.
    let is_generated = file == "<string>" && (name.starts_with("__") || name == "<lambda>");
    let is_library = is_library || is_generated;
    Some(Level { file: Some(file), line: Some(line), is_library, ..Level::named(CallerKind::Python, name) })
}

/// A function that is not written in Python.
fn built_in(name: &str) -> Level {
    Level { is_library: true, ..Level::named(CallerKind::Python, &without_folders(name, true)) }
}

/// Cuts the address off `<built-in method item of Tensor object at 0x7f00>`, because it differs from call to call.
pub fn without_address(name: &str) -> &str {
    let stem = name.starts_with("<built-in").then(|| name.rsplit_once(" object at 0x")).flatten();
    stem.map_or(name, |(stem, _)| stem)
}

/// Reads PyTorch's `train.py(67): step`, `nn.Module: Linear_0` or `<built-in function len>`.
pub fn of_pytorch(name: &str) -> Level {
    if let Some(module) = name.strip_prefix("nn.Module: ") {
        return Level::named(CallerKind::Module, module);
    }
    if let Some(built_in_name) = name.strip_prefix("<built-in ") {
        return built_in(&format!("<built-in {}>", built_in_name.trim_end_matches('>')));
    }
    let in_file = || {
        let (place, name) = name.rsplit_once("): ")?;
        let (path, line) = place.rsplit_once('(')?;
        function(path, line, name)
    };
    in_file().unwrap_or_else(|| built_in(name))
}

/// Reads JAX's `train.py:67 step` or `builtins len`.
pub fn of_jax(name: &str) -> Level {
    let in_file = || {
        let (place, name) = name.rsplit_once(' ')?;
        let (path, line) = place.rsplit_once(':')?;
        let level = function(path, line, name)?;
        let is_library = level.is_library || is_listed(JAX_FILES, path.trim_end_matches(".py"));
        Some(Level { is_library, ..level })
    };
    in_file().unwrap_or_else(|| built_in(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn libraries_are_known_and_no_home_folder_stays() {
        for (name, file, is_library) in [
            ("train.py(3): step", "train.py", false),
            ("models/random.py(3): step", "models/random.py", false),
            ("/home/ada/job/queue.py(3): step", "queue.py", false),
            ("home/ada/job/train.py(3): step", "train.py", false),
            (r"C:\Users\ada\train.py(3): step", "train.py", false),
            ("<string>(3): step", "<string>", false),
            ("<string>(3): __init__", "<string>", true),
            ("torch/nn/functional.py(3): step", "torch/nn/functional.py", true),
            ("json/encoder.py(3): step", "json/encoder.py", true),
            ("typing.py(3): step", "typing.py", true),
            ("/home/ada/env/site-packages/rare/a.py(3): step", "rare/a.py", true),
            ("<eval_with_key>.2 from /home/ada/a.py:9 in f(3): step", "<eval_with_key>", true),
        ] {
            let level = super::of_pytorch(name);
            assert_eq!(
                (level.file.as_deref(), level.line, level.is_library),
                (Some(file), Some(3), is_library)
            );
        }
    }
}
