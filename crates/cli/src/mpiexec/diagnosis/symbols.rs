//! From a stack's addresses to functions and source lines, by the `addr2line` that comes with the C compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::{Command, Stdio};

use ferry_pmi::diagnosis::Frame;

/// For each module and offset, the function and the place of each inlined call, innermost first.
pub struct Symbols<'a>(BTreeMap<(&'a str, usize), Vec<(String, String)>>);

/// The MPI routine that a stack is in, if any, the frames that it called back, and the frames that called it.
pub fn split(stack: &[Frame]) -> (&[Frame], Option<&str>, &[Frame]) {
    let Some(at) = stack.iter().position(|frame| frame.is_ours && routine(frame).is_some()) else {
        return (stack, None, &[]);
    };
    // Language bindings and profiling tools are not what the reader looks for.
    let is_wrapper = |frame: &&Frame| frame.is_ours || routine(frame).is_some() || frame.module.contains("/libferry_");
    let wrappers = stack[at..].iter().take_while(is_wrapper).count();
    (&stack[..at], routine(&stack[at]), &stack[at + wrappers..])
}

fn routine(frame: &Frame) -> Option<&str> {
    let name = frame.symbol.strip_prefix(['P', 'p']).unwrap_or(&frame.symbol);
    ["MPI_", "MPIX_", "mpi_"].iter().any(|prefix| name.starts_with(prefix)).then_some(name)
}

impl<'a> Symbols<'a> {
    pub fn of(frames: impl Iterator<Item = &'a Frame>) -> Self {
        let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
        for frame in frames.filter(|frame| !frame.is_ours) {
            modules.entry(&*frame.module).or_default().insert(frame.offset);
        }
        let places = modules.into_iter().flat_map(|(module, offsets)| {
            let found = look_up(module, &offsets);
            offsets.into_iter().map(move |offset| (module, offset)).zip(found)
        });
        Self(places.collect())
    }

    /// A line for each call in these frames, up to `main`.
    pub fn calls(&self, frames: &[Frame]) -> Vec<String> {
        let mut calls = Vec::new();
        for (function, place) in frames.iter().flat_map(|frame| self.calls_in(frame)) {
            calls.push(if function.is_empty() { place } else { format!("{function} ({place})") });
            if function == "main" {
                break;
            }
        }
        calls
    }

    fn calls_in(&self, Frame { module, offset, symbol, .. }: &Frame) -> Vec<(String, String)> {
        let found = self.0.get(&(module, *offset)).map_or(&[][..], Vec::as_slice);
        let file = module.rsplit('/').next().unwrap_or_default();
        let function = match found.first() {
            Some((_, place)) if !place.starts_with("??") && !place.ends_with('?') => return found.to_vec(),
            // In a stripped library, addr2line takes the nearest exported function for the right one.
            Some((function, _)) if function != "??" && !file.contains(".so") => function,
            _ => symbol,
        };
        vec![(function.clone(), format!("{file}+{offset:#x}"))]
    }
}

/// Gives nothing if there is no such program, or it cannot read the file.
fn look_up(module: &str, offsets: &BTreeSet<usize>) -> Vec<Vec<(String, String)>> {
    let mut command = Command::new("addr2line");
    command.args(["--addresses", "--functions", "--inlines", "--demangle"]).arg(format!("--exe={module}"));
    command.args(offsets.iter().map(|offset| format!("{offset:#x}"))).env_remove("DEBUGINFOD_URLS");
    let output = command.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    let (text, here) = (String::from_utf8_lossy(&output), std::env::current_dir().unwrap_or_default());
    let lines: Vec<_> = text.lines().collect();
    let call = |&[function, place]: &[&str; 2]| {
        let place = Path::new(place.split(" (discriminator").next().unwrap_or(place));
        (function.to_string(), place.strip_prefix(&here).unwrap_or(place).display().to_string())
    };
    lines.split(|line| line.starts_with("0x")).skip(1).map(|it| it.as_chunks().0.iter().map(call).collect()).collect()
}
