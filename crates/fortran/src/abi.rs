//! The constants of the ABI that this library was linked for.

/// A constant that Fortran knows by its address, such as `MPI_IN_PLACE`.
#[repr(C)]
pub struct Sentinel {
    /// In `mpif.h` and in `mpi_f08`.
    pub places: [i64; 2],
    pub in_c: i64,
}

macro_rules! linked_in {
    ($type:ty: $($name:ident)*) => {
        // SAFETY: the installer generates each of them, read-only and with this type.
        unsafe extern "C" {
            $(
                #[link_name = concat!("ferry_", stringify!($name))]
                pub safe static $name: $type;
            )*
        }
    };
}

// It makes a handle of its Fortran number. It is zero if predefined handles are addresses.
linked_in!(i64: NUMBER_MASK);
linked_in!(i32: HANDLE_BYTES MPI_F_STATUS_SIZE MPI_UNDEFINED MPI_COMM_SELF MPI_CART MPI_GRAPH MPI_DIST_GRAPH);
linked_in!(i32: MPI_ERR_BUFFER MPI_ERR_COUNT MPI_ERR_IN_STATUS MPI_ERR_NO_MEM MPI_ERR_TYPE);
linked_in!(Sentinel: MPI_BOTTOM MPI_IN_PLACE MPI_BUFFER_AUTOMATIC MPI_STATUS_IGNORE MPI_STATUSES_IGNORE);
linked_in!(Sentinel: MPI_UNWEIGHTED MPI_WEIGHTS_EMPTY MPI_ERRCODES_IGNORE MPI_ARGV_NULL MPI_ARGVS_NULL);
linked_in!(Sentinel: MPI_CONVERSION_FN_NULL MPI_CONVERSION_FN_NULL_C);

pub type Sentinels = &'static [&'static Sentinel];

pub static BUFFERS: Sentinels = &[&MPI_IN_PLACE, &MPI_BOTTOM, &MPI_BUFFER_AUTOMATIC];
pub static STATUSES: Sentinels = &[&MPI_STATUS_IGNORE, &MPI_STATUSES_IGNORE];
pub static WEIGHTS: Sentinels = &[&MPI_UNWEIGHTED, &MPI_WEIGHTS_EMPTY];
pub static ERROR_CODES: Sentinels = &[&MPI_ERRCODES_IGNORE];
pub static PROCEDURES: Sentinels = &[&MPI_CONVERSION_FN_NULL, &MPI_CONVERSION_FN_NULL_C];

impl Sentinel {
    #[inline]
    pub fn is_at(&self, address: i64) -> bool {
        self.places[0] == address || self.places[1] == address
    }
}

/// The address as C knows it.
#[inline]
pub fn translate(sentinels: Sentinels, address: i64) -> i64 {
    sentinels.iter().find(|sentinel| sentinel.is_at(address)).map_or(address, |sentinel| sentinel.in_c)
}
