//! The declarations, against the libraries' own headers.

use std::process::Command;

use crate::adapter::{libfabric, ucx};

type Field = (&'static str, &'static str, usize, usize);

/// `keyword` goes before a structure's name.
fn compare(headers: &[&str], keyword: &str, constants: &[(&str, u64)], fields: &[Field], mut facts: Vec<String>) {
    let _turn = super::TURN.lock();
    let includes: String = headers.iter().map(|header| format!("#include <{header}>\n")).collect();
    let compile = |source: &str| {
        let script = r#"printf '#include <stddef.h>\n%s%s' "$1" "$2" | cc -fsyntax-only -x c -"#;
        Command::new("sh").args(["-c", script, "sh", &includes, source]).output().unwrap()
    };
    if !compile("").status.success() {
        return eprintln!("skipped: {} is not installed", headers[0]);
    }
    facts.extend(constants.iter().map(|(name, value)| format!("{name} == {value}ull")));
    for (name, field, offset, size) in fields {
        let (name, field) = (format!("{keyword} {name}"), field.trim_start_matches("r#"));
        facts.push(format!("offsetof({name}, {field}) == {offset} && sizeof (({name} *)0)->{field} == {size}"));
    }
    let compiled =
        compile(&facts.iter().map(|fact| format!("_Static_assert({fact}, \"{fact}\");\n")).collect::<String>());
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
}

#[test]
fn libfabric_is_declared_as_in_its_headers() {
    use libfabric::abi::*;
    // These are allocated on our side.
    let whole = [
        ("fi_context2", CONTEXT_BYTES),
        ("fi_av_attr", size_of::<fi_av_attr>()),
        ("fi_cq_attr", size_of::<fi_cq_attr>()),
        ("fi_cq_msg_entry", size_of::<fi_cq_msg_entry>()),
        ("fi_msg_rma", size_of::<fi_msg_rma>()),
    ];
    let sizes = whole.map(|(name, size)| format!("sizeof(struct {name}) == {size}"));
    let headers = ["rdma/fi_cm.h", "rdma/fi_errno.h", "rdma/fi_tagged.h", "rdma/fi_atomic.h"];
    compare(&headers, "struct", CONSTANTS, FIELDS, sizes.into());
}

#[test]
fn ucx_is_declared_as_in_its_headers() {
    use ucx::abi::*;
    let facts = [format!("sizeof(ucs_status_t) == {}", size_of::<Status>()), "UCP_DATATYPE_CONTIG == 0".into()];
    compare(&["ucp/api/ucp.h"], "", CONSTANTS, FIELDS, facts.into());
}
