fn main() {
    // Its threads and handlers live as long as the process.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
