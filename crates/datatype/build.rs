fn main() {
    println!("cargo::rerun-if-changed=src/wide.c");
    cc::Build::new().file("src/wide.c").flag("-Wall").warnings_into_errors(true).compile("ferry_wide");
}
