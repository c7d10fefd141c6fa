//! Compiles the symbols that debuggers read, and exports them, so that a stripped program still has them.

const SOURCE: &str = "src/mpiexec/mpir.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let relative_paths = format!("-fdebug-prefix-map={}=.", env!("CARGO_MANIFEST_DIR"));
    cc::Build::new()
        .file(SOURCE)
        .debug(true)
        .opt_level(0)
        .flag(relative_paths)
        .warnings_into_errors(true)
        .compile("mpir");
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=MPIR_*");
}
