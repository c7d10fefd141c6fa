//! The table is sound, and the manual agrees with it.

use ferry_settings::{ALL, Read, Row};

#[test]
fn every_default_is_allowed() {
    for row in ALL {
        assert!(row.kind.parse(row.default.as_ref()).is_some(), "{}", row.name);
    }
}

fn line(Row { name, kind, default, read, description, .. }: &Row) -> String {
    let writable = match read {
        Read::EachUse => "Yes",
        Read::AtStart | Read::ByCommand => "No",
    };
    let default = if default.is_empty() { String::new() } else { format!("`{default}`") };
    format!("| `{name}` | {} | {default} | {description} | {writable} |\n", kind.describe())
}

#[test]
fn the_manual_lists_the_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let page = std::fs::read_to_string(path).unwrap();
    let rule = "|---|---|---|---|---|\n";
    let (head, rest) = page.split_once(rule).unwrap();
    let tail: String = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    let wanted = format!("{head}{rule}{}{tail}", ALL.iter().map(|row| line(row)).collect::<String>());
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/settings.md is out of date; run BLESS=1 cargo test -p ferry-settings");
    }
}
