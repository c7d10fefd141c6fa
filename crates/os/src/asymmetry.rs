//! A pair of fences of which one is free and the other dear, and a thread id that is as cheap.

#[cfg(loom)]
pub use model::*;
#[cfg(not(loom))]
pub use real::*;

#[cfg(not(loom))]
mod real {
    use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
    use std::sync::{LazyLock, Once};

    use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

    #[inline(always)]
    pub fn light_fence() {
        compiler_fence(SeqCst);
    }

    /// Makes every other thread's `light_fence` a full one.
    pub fn heavy_fence() {
        static REGISTERED: Once = Once::new();
        REGISTERED
            .call_once(|| membarrier(MembarrierCommand::RegisterPrivateExpedited).expect("membarrier is offered"));
        membarrier(MembarrierCommand::PrivateExpedited).expect("membarrier is registered");
    }

    /// False under a seccomp filter that forbids the call.
    pub fn has_heavy_fence() -> bool {
        static OFFERED: LazyLock<bool> =
            LazyLock::new(|| membarrier_query().contains_command(MembarrierCommand::PrivateExpedited));
        *OFFERED
    }

    /// The address of the thread's control block. A `thread_local!` would cost a call in a shared library.
    #[inline(always)]
    pub fn thread_id() -> usize {
        let id: usize;
        // SAFETY: reads the thread pointer, as the platform's TLS ABI defines it.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, preserves_flags, pure, nomem));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mrs {}, tpidr_el0", out(reg) id, options(nostack, preserves_flags, pure, nomem));
        }
        id
    }
}

/// `membarrier` acts as a full fence on both sides.
#[cfg(loom)]
mod model {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{Relaxed, SeqCst};

    pub use light_fence as heavy_fence;

    pub fn light_fence() {
        loom::sync::atomic::fence(SeqCst);
    }

    pub fn has_heavy_fence() -> bool {
        true
    }

    pub fn thread_id() -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        loom::thread_local!(static ID: usize = NEXT.fetch_add(1, Relaxed));
        ID.with(|id| *id)
    }
}
