//! Fills the shells' scripts in `api/manual/completions` with the commands' options.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use super::help::{Help, Item};

type Format = fn(&Item) -> String;

/// Each script, how it lists a subcommand and an option, and where its shell looks for it. `%` is a command's name.
const SHELLS: [(&str, Format, Format, &str); 3] = [
    ("bash", bash_command, bash_option, "bash-completion/completions/%"),
    ("zsh", zsh_command, zsh_option, "zsh/site-functions/_ferry"),
    ("fish", fish_command, fish_option, "fish/vendor_completions.d/%.fish"),
];

/// What to offer for an operand of a given name, in bash, zsh and fish.
const OPERANDS: [(&str, [&str; 3]); 5] = [
    ("FILE", ["file", "_files", "-rF"]),
    ("DIR", ["directory", "_files -/", "-xa '(__fish_complete_directories)'"]),
    ("DIRS", ["directory", "_dir_list", "-xa '(__fish_complete_directories)'"]),
    ("CMD", ["command", "_command_names -e", "-xa '(__fish_complete_command)'"]),
    ("HOSTS", ["hostname", "_hosts", "-xa '(__fish_print_hostnames)'"]),
];

pub fn install(sh: &Shell, ferry: &Help, mpiexec: &Help, share: &Path) -> Result<()> {
    for (shell, command, option, place) in SHELLS {
        let script = sh
            .read_file(crate::root().join(format!("api/manual/completions/ferry.{shell}")))?
            .replace("@COMMANDS@\n", &ferry.items.iter().map(command).collect::<String>())
            .replace("@OPTIONS@\n", &mpiexec.items.iter().map(option).collect::<String>());
        for name in ["ferry", "mpiexec", "mpirun"] {
            super::replace(sh, &share.join(place.replace('%', name)), &script)?;
        }
    }
    Ok(())
}

fn action(operand: &str) -> Option<[&'static str; 3]> {
    OPERANDS.into_iter().find(|(name, _)| *name == operand).map(|(_, actions)| actions)
}

/// All three shells read it as one word.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn for_each_name(item: &Item, line: impl Fn(&str) -> String) -> String {
    item.names.iter().map(|name| line(name) + "\n").collect()
}

fn bash_command(item: &Item) -> String {
    for_each_name(item, |name| format!("        {}", quoted(name)))
}

fn bash_option(item: &Item) -> String {
    let operand =
        |name: &String| action(name).map_or(format!("={}", item.choices(name).join(",")), |all| all[0].into());
    let operands = quoted(&item.operands.iter().map(operand).collect::<Vec<_>>().join(" "));
    for_each_name(item, |name| format!("        [{name}]={operands}"))
}

fn zsh_command(item: &Item) -> String {
    for_each_name(item, |name| format!("        {}", quoted(&format!("{name}:{}", item.text))))
}

fn zsh_option(item: &Item) -> String {
    let operand = |name: &String| match (action(name), item.choices(name)) {
        (Some(all), _) => format!(":{name}:{}", all[1]),
        (None, choices) if choices.is_empty() => format!(":{name}: "),
        (None, choices) => format!(":{name}:({})", choices.join(" ")),
    };
    let (text, operands) = (item.text.replace(']', r"\]"), item.operands.iter().map(operand).collect::<String>());
    for_each_name(item, |name| format!("        {}", quoted(&format!("*{name}[{text}]{operands}"))))
}

fn fish_command(item: &Item) -> String {
    for_each_name(item, |name| {
        format!("complete -c ferry -n __fish_use_subcommand -fa {name} -d {}", quoted(&item.text))
    })
}

fn fish_option(item: &Item) -> String {
    let words = |name| format!("-xa {}", quoted(&item.choices(name).join(" ")));
    let first = item.operands.first().map(|name| action(name).map_or_else(|| words(name), |all| all[2].into()));
    let (count, text, first) = (item.operands.len(), quoted(&item.text), first.unwrap_or_default());
    for_each_name(item, |name| {
        let style = if name.starts_with("--") { "-l" } else { "-o" };
        format!("__ferry_option {count} {style} {} -d {text} {first}", name.trim_start_matches('-'))
    })
}
