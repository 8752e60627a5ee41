fn main() {
    // The loader unloads layers with the instance, while the probe's threads and exit handler live on.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
