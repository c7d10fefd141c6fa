//! From a stack's addresses to functions and source lines.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use ferry_pmi::diagnosis::Frame;
use object::Object;

/// Where distributions install the debug information that they strip.
const DEBUG_FILES: &str = "/usr/lib/debug";

/// By module and offset.
pub struct Symbols<'a>(BTreeMap<(&'a str, usize), Source>);

struct Source {
    /// From the symbol table.
    symbol: Option<String>,
    /// The function and the place of each inlined call, innermost first. Empty without debug information.
    calls: Vec<(String, String)>,
}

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
            let loader = load(module.as_ref());
            offsets.into_iter().filter_map(move |offset| Some(((module, offset), look_up(loader.as_ref()?, offset))))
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
        let file = module.rsplit('/').next().unwrap_or_default();
        let function = match self.0.get(&(module, *offset)) {
            Some(Source { calls, .. }) if !calls.is_empty() => return calls.clone(),
            // In a stripped library, the nearest symbol may be another function's.
            Some(Source { symbol: Some(nearest), .. }) if !file.contains(".so") => nearest,
            _ => symbol,
        };
        // A short C name such as `w` would pass for a mangled type.
        let function =
            if function.starts_with('_') { addr2line::demangle_auto(function.into(), None) } else { function.into() };
        vec![(function.into(), format!("{file}+{offset:#x}"))]
    }
}

/// The calling lines that ranks have asked for. Many ask for the same.
#[derive(Default)]
pub struct SourceLines(BTreeMap<Frame, String>);

impl SourceLines {
    pub fn describe(&mut self, module: String, offset: usize) -> &str {
        self.0.entry(Frame { module, offset, symbol: String::new(), is_ours: false }).or_insert_with_key(|frame| {
            Symbols::of([frame].into_iter()).calls(std::slice::from_ref(frame)).join(", from ")
        })
    }
}

/// `None` if this host lacks the file, or it is no program.
fn load(module: &Path) -> Option<Loader> {
    let module = module.canonicalize().ok().filter(|module| module.is_file())?;
    Loader::new(debug_file(&module).unwrap_or(module)).ok()
}

/// The file that a module's debug information was moved to, by its build id or its `.gnu_debuglink`.
fn debug_file(module: &Path) -> Option<PathBuf> {
    let open = |path: &Path| File::open(path).ok().map(object::ReadCache::new);
    let (bytes, folder) = (open(module)?, module.parent()?);
    let file = object::File::parse(&bytes).ok().filter(|file| !file.has_debug_symbols())?;
    let id = file.build_id().ok()?;
    let digits: String = id.unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect();
    let by_id = digits.split_at_checked(2).map(|(head, rest)| format!("{DEBUG_FILES}/.build-id/{head}/{rest}.debug"));
    let folders = [folder.into(), folder.join(".debug"), Path::new(DEBUG_FILES).join(folder.strip_prefix("/").ok()?)];
    let linked = file.gnu_debuglink().ok()?.map(|(name, _)| folders.map(|it| it.join(OsStr::from_bytes(name))));
    // One from another build would give wrong lines.
    let fits = |bytes: object::ReadCache<File>| {
        object::File::parse(&bytes).is_ok_and(|other| other.has_debug_symbols() && other.build_id() == Ok(id))
    };
    let mut candidates = by_id.map(PathBuf::from).into_iter().chain(linked.into_iter().flatten());
    candidates.find(|path| open(path).is_some_and(fits))
}

fn look_up(loader: &Loader, offset: usize) -> Source {
    let (symbol, here) = (loader.find_symbol(offset as u64), std::env::current_dir().unwrap_or_default());
    let mut frames = loader.find_frames(offset as u64).ok();
    let calls = std::iter::from_fn(|| frames.as_mut()?.next().ok()?).map_while(|frame| {
        let (location, function) = (frame.location?, frame.function.as_ref().and_then(|name| name.demangle().ok()));
        let file = Path::new(location.file?);
        let place = format!("{}:{}", file.strip_prefix(&here).unwrap_or(file).display(), location.line?);
        Some((function.as_deref().or(symbol).unwrap_or_default().to_owned(), place))
    });
    Source { calls: calls.collect(), symbol: symbol.map(String::from) }
}
