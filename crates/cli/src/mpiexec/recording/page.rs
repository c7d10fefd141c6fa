//! The profile as one page that needs no other file. Its script draws the data, and inserts names only as text.

use std::io::{self, Write};

use ferry_record::Traffic;
use serde_json::{Value, json};

use super::profile::{Profile, Routine};
use super::table;

/// The routines that get a colour of their own.
const COLOURED: usize = 5;

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    // Only a `<` can end a script element early.
    let data = data(profile).to_string().replace('<', "\\u003c");
    let (markup, script) = (include_str!("page.html"), include_str!("page.js"));
    writeln!(
        out,
        "{markup}<script id=\"data\" type=\"application/json\">\n{data}\n</script>\n<script>\n{script}</script>"
    )
}

fn data(profile: &Profile) -> Value {
    let row = |Routine { name, calls, times }: &Routine| table::time_row(profile, name, Some(*calls), times);
    let named = profile.communicators.iter().map(|(name, sent)| json!([name, sent.messages, sent.bytes]));
    json!({
        "command": profile.command,
        "summary": format!("{}. {}.", table::headline(profile), table::imbalance(profile)),
        "ranks": profile.ranks(),
        "columns": table::TIME_COLUMNS,
        "routines": profile.routines.iter().map(row).collect::<Value>(),
        "layers": layers(profile),
        "sizes": profile.sizes.iter().map(|counts| json!(counts[..])).collect::<Value>(),
        "ranksPerBin": profile.ranks_per_bin,
        "heat": profile.heat.iter().map(|row| row.iter().map(cell).collect::<Value>()).collect::<Value>(),
        "communicators": named.collect::<Value>(),
    })
}

/// The parts of each rank's time, from the bottom of its bar up.
fn layers(profile: &Profile) -> Value {
    let (top, rest) = profile.routines.split_at(profile.routines.len().min(COLOURED));
    let mut layers = vec![json!({ "name": "outside MPI", "times": profile.outside_mpi() })];
    layers.extend(top.iter().map(|routine| json!({ "name": routine.name, "times": routine.times })));
    if !rest.is_empty() {
        layers.push(json!({ "name": "other routines", "times": table::sum_by_rank(profile, rest) }));
    }
    layers.into()
}

fn cell([direct, collective]: &[Traffic; 2]) -> Value {
    json!([direct.messages, direct.bytes, collective.messages, collective.bytes])
}
