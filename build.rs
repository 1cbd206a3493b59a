fn main() {
    // `include_dir!` does not notice a new file by itself.
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed=themes");
}
