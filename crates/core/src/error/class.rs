//! The standard's error classes.

macro_rules! classes {
    ($($variant:ident = $name:literal, $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Class { $($variant),* }

        impl Class {
            pub const ALL: &[Class] = &[$(Class::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Class::$variant => $name),* }
            }

            /// Its name and its meaning.
            pub fn description(self) -> &'static str {
                match self { $(Class::$variant => concat!($name, ": ", $meaning)),* }
            }
        }
    };
}

classes! {
    Buffer = "MPI_ERR_BUFFER", "invalid buffer";
    Count = "MPI_ERR_COUNT", "invalid count";
    Type = "MPI_ERR_TYPE", "invalid datatype";
    Tag = "MPI_ERR_TAG", "invalid tag";
    Comm = "MPI_ERR_COMM", "invalid communicator";
    Rank = "MPI_ERR_RANK", "invalid rank";
    Request = "MPI_ERR_REQUEST", "invalid request";
    Root = "MPI_ERR_ROOT", "invalid root";
    Group = "MPI_ERR_GROUP", "invalid group";
    Op = "MPI_ERR_OP", "invalid reduction operation";
    Topology = "MPI_ERR_TOPOLOGY", "invalid topology";
    Dims = "MPI_ERR_DIMS", "invalid dimensions";
    Arg = "MPI_ERR_ARG", "invalid argument";
    Unknown = "MPI_ERR_UNKNOWN", "unknown error";
    Truncate = "MPI_ERR_TRUNCATE", "message truncated";
    Other = "MPI_ERR_OTHER", "error of no other class";
    Intern = "MPI_ERR_INTERN", "internal error";
    Pending = "MPI_ERR_PENDING", "request still pending";
    InStatus = "MPI_ERR_IN_STATUS", "see the error in each status";
    Access = "MPI_ERR_ACCESS", "permission denied";
    Amode = "MPI_ERR_AMODE", "invalid access mode";
    Assert = "MPI_ERR_ASSERT", "invalid assertion";
    BadFile = "MPI_ERR_BAD_FILE", "invalid file name";
    Base = "MPI_ERR_BASE", "invalid base address";
    Conversion = "MPI_ERR_CONVERSION", "data conversion failed";
    Disp = "MPI_ERR_DISP", "invalid displacement";
    DupDatarep = "MPI_ERR_DUP_DATAREP", "data representation already registered";
    FileExists = "MPI_ERR_FILE_EXISTS", "file exists";
    FileInUse = "MPI_ERR_FILE_IN_USE", "file in use";
    File = "MPI_ERR_FILE", "invalid file handle";
    InfoKey = "MPI_ERR_INFO_KEY", "invalid info key";
    InfoNokey = "MPI_ERR_INFO_NOKEY", "no such info key";
    InfoValue = "MPI_ERR_INFO_VALUE", "invalid info value";
    Info = "MPI_ERR_INFO", "invalid info object";
    Io = "MPI_ERR_IO", "input or output failed";
    Keyval = "MPI_ERR_KEYVAL", "invalid attribute key";
    Locktype = "MPI_ERR_LOCKTYPE", "invalid lock type";
    Name = "MPI_ERR_NAME", "no such service name";
    NoMem = "MPI_ERR_NO_MEM", "out of memory";
    NotSame = "MPI_ERR_NOT_SAME", "processes disagree in a collective call";
    NoSpace = "MPI_ERR_NO_SPACE", "no space left";
    NoSuchFile = "MPI_ERR_NO_SUCH_FILE", "no such file";
    Port = "MPI_ERR_PORT", "invalid port";
    Quota = "MPI_ERR_QUOTA", "quota exceeded";
    ReadOnly = "MPI_ERR_READ_ONLY", "read-only file or file system";
    RmaAttach = "MPI_ERR_RMA_ATTACH", "memory cannot be attached";
    RmaConflict = "MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window";
    RmaRange = "MPI_ERR_RMA_RANGE", "access outside the window";
    RmaShared = "MPI_ERR_RMA_SHARED", "memory cannot be shared";
    RmaSync = "MPI_ERR_RMA_SYNC", "wrong window synchronisation";
    Service = "MPI_ERR_SERVICE", "service name not published";
    Size = "MPI_ERR_SIZE", "invalid size";
    Spawn = "MPI_ERR_SPAWN", "processes could not be started";
    UnsupportedDatarep = "MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation";
    UnsupportedOperation = "MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation";
    Win = "MPI_ERR_WIN", "invalid window";
    RmaFlavor = "MPI_ERR_RMA_FLAVOR", "wrong flavour of window";
    ProcAborted = "MPI_ERR_PROC_ABORTED", "a peer has aborted";
    ValueTooLarge = "MPI_ERR_VALUE_TOO_LARGE", "value too large for its type";
    Session = "MPI_ERR_SESSION", "invalid session";
    Errhandler = "MPI_ERR_ERRHANDLER", "invalid error handler";
    Abi = "MPI_ERR_ABI", "the ABI does not allow this";
    ProcFailed = "MPIX_ERR_PROC_FAILED", "a process has failed";
    ProcFailedPending = "MPIX_ERR_PROC_FAILED_PENDING", "a possible sender has failed";
    Revoked = "MPIX_ERR_REVOKED", "communicator revoked";
    ToolCannotInit = "MPI_T_ERR_CANNOT_INIT", "the tool interface cannot be initialized now";
    ToolNotAccessible = "MPI_T_ERR_NOT_ACCESSIBLE", "not accessible now";
    ToolNotInitialized = "MPI_T_ERR_NOT_INITIALIZED", "the tool interface is not initialized";
    ToolNotSupported = "MPI_T_ERR_NOT_SUPPORTED", "not supported";
    ToolMemory = "MPI_T_ERR_MEMORY", "out of memory";
    ToolInvalid = "MPI_T_ERR_INVALID", "invalid use of the tool interface";
    ToolInvalidIndex = "MPI_T_ERR_INVALID_INDEX", "invalid index";
    ToolInvalidItem = "MPI_T_ERR_INVALID_ITEM", "invalid item";
    ToolInvalidSession = "MPI_T_ERR_INVALID_SESSION", "invalid tool session";
    ToolInvalidHandle = "MPI_T_ERR_INVALID_HANDLE", "invalid tool handle";
    ToolInvalidName = "MPI_T_ERR_INVALID_NAME", "no such name";
    ToolOutOfHandles = "MPI_T_ERR_OUT_OF_HANDLES", "no handle is left";
    ToolOutOfSessions = "MPI_T_ERR_OUT_OF_SESSIONS", "no tool session is left";
    ToolCvarSetNotNow = "MPI_T_ERR_CVAR_SET_NOT_NOW", "the variable cannot be set now";
    ToolCvarSetNever = "MPI_T_ERR_CVAR_SET_NEVER", "the variable can no longer be set";
    ToolPvarNoWrite = "MPI_T_ERR_PVAR_NO_WRITE", "the variable cannot be written or reset";
    ToolPvarNoStartstop = "MPI_T_ERR_PVAR_NO_STARTSTOP", "the variable cannot be started or stopped";
    ToolPvarNoAtomic = "MPI_T_ERR_PVAR_NO_ATOMIC", "the variable cannot be read and reset at once";
}
