//! The stripes of a file on Lustre. Other file systems refuse both calls, which does no harm.

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// `O_LOV_DELAY_CREATE`: the new file gets no stripes yet.
const DELAY_CREATE: i32 = libc::O_NOCTTY | libc::O_ASYNC;
/// `LL_IOC_LOV_SETSTRIPE`.
const SET_STRIPES: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 154);
/// `LOV_USER_MAGIC_V1` and `V3`. A composite layout has another.
const PLAIN_LAYOUTS: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
const RAID0: u32 = 1;
/// Lustre takes only multiples of this as a stripe's length.
const LEAST_UNIT: usize = 64 << 10;
const MOST_STRIPES: usize = 2000;

/// In a wish, zero leaves the choice to Lustre.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stripes {
    pub unit: usize,
    pub count: usize,
}

/// `lov_user_md_v1`.
#[repr(C)]
struct Layout {
    magic: u32,
    pattern: u32,
    object: [u64; 2],
    unit: u32,
    count: u16,
    first_target: u16,
}

impl Stripes {
    /// `None` unless the file is on Lustre, with one layout for its whole length.
    pub fn of(file: &File) -> Option<Self> {
        // SAFETY: the name is terminated, and a length of zero only asks for the attribute's.
        let len = unsafe { libc::fgetxattr(file.as_raw_fd(), c"lustre.lov".as_ptr(), std::ptr::null_mut(), 0) };
        (len >= 0).then_some(())?;
        // The layout is followed by 24 bytes for each stripe, and no attribute is longer than this.
        let mut bytes = vec![0_u8; 64 << 10];
        // SAFETY: the name is terminated, and the bytes have that length.
        let len = unsafe {
            libc::fgetxattr(file.as_raw_fd(), c"lustre.lov".as_ptr(), bytes.as_mut_ptr().cast(), bytes.len())
        };
        // SAFETY: there are enough bytes, and any bits are a layout.
        let Layout { magic, unit, count, .. } = unsafe { bytes.as_ptr().cast::<Layout>().read_unaligned() };
        let is_known = len >= size_of::<Layout>() as isize && PLAIN_LAYOUTS.contains(&magic) && unit > 0 && count > 0;
        is_known.then_some(Self { unit: unit as usize, count: count.into() })
    }

    /// Makes a file with the nearest stripes that Lustre allows. `None` if it exists, or cannot be made.
    ///
    /// Should Lustre refuse the stripes, the file gets the default ones when it is opened again.
    pub fn create(self, path: &Path, permissions: u32) -> Option<File> {
        let mut options = OpenOptions::new();
        let options = options.read(true).write(true).create_new(true).mode(permissions).custom_flags(DELAY_CREATE);
        let file = options.open(path).ok()?;
        let mut layout = Layout {
            magic: PLAIN_LAYOUTS[0],
            pattern: RAID0,
            object: [0; 2],
            unit: self.unit.min(1 << 31).next_multiple_of(LEAST_UNIT) as u32,
            count: self.count.min(MOST_STRIPES) as u16,
            first_target: u16::MAX,
        };
        // SAFETY: the request takes the address of a layout.
        unsafe { libc::ioctl(file.as_raw_fd(), SET_STRIPES, &raw mut layout) };
        Some(file)
    }
}
