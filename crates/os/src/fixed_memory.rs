//! The parts of the address space that no driver can ever map a device into.

use std::ops::Range;

/// The program's own image, the heap below the break, and the first thread's stack.
pub struct FixedMemory {
    ranges: Vec<Range<usize>>,
    heap_start: usize,
}

impl FixedMemory {
    pub fn of_this_process() -> Self {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let named = |name: &str| {
            let (start, end) = maps.lines().find(|line| line.ends_with(name))?.split(' ').next()?.split_once('-')?;
            Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
        };
        let mut ranges = Vec::from_iter(named(" [stack]"));
        crate::loader::each_loaded(|program| {
            // SAFETY: the loader gives the file's headers with their number.
            let headers = unsafe { std::slice::from_raw_parts(program.dlpi_phdr, program.dlpi_phnum.into()) };
            for header in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
                let start = (program.dlpi_addr + header.p_vaddr) as usize;
                ranges.push(start..start + header.p_memsz as usize);
            }
            false
        });
        Self { ranges, heap_start: named(" [heap]").map_or(usize::MAX, |heap| heap.start) }
    }

    pub fn contains(&self, address: usize) -> bool {
        // SAFETY: it only reads the break.
        let heap = self.heap_start..unsafe { libc::sbrk(0) }.addr();
        heap.contains(&address) || self.ranges.iter().any(|range| range.contains(&address))
    }
}
