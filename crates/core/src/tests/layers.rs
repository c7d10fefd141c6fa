use std::path::Path;

/// A module may use only those before it.
const LAYERS: &str = "sync object error name status context info memory_kinds launcher attribute types op topology \
    progress request send_buffer process session group failure runtime comm p2p collective construct window file \
    dynamic tools library tests";

fn text_under(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn the_modules_form_no_cycle() {
    let (layers, source) = (Vec::from_iter(LAYERS.split(' ')), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert_eq!(std::fs::read_dir(&source).unwrap().count(), layers.len() + 1, "all but lib.rs are listed");
    for (nth, module) in layers.iter().enumerate() {
        for path in text_under(&source.join(module)).split("crate::").skip(1) {
            let is_name = |letter: char| letter.is_alphanumeric() || letter == '_';
            let used =
                path.strip_prefix('{').map_or(path.split(|it| !is_name(it)).next(), |list| list.split('}').next());
            let later = used.unwrap().split(|it| !is_name(it)).find(|name| layers[nth + 1..].contains(name));
            assert_eq!(later, None, "{module} uses a later module");
        }
    }
}
