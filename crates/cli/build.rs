//! Debuggers must find the MPIR symbols in a stripped program too.

fn main() {
    let names = "proctable proctable_size debug_state being_debugged i_am_starter partial_attach_ok Breakpoint";
    for name in names.split(' ') {
        println!("cargo::rustc-link-arg-bins=-Wl,--undefined=MPIR_{name},--export-dynamic-symbol=MPIR_{name}");
    }
}
