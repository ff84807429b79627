//! Picks the instruction level at run time. Each kernel is written once, generic over
//! [`fearless_simd::Simd`], and compiled for every level.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    /// What every processor of the architecture has: SSE2, NEON, or scalar code.
    Portable(Portable),
}

#[cfg(target_arch = "x86_64")]
type Portable = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Portable = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
type Portable = fearless_simd::Fallback;

static AVAILABLE: LazyLock<Vec<(&str, Level)>> = LazyLock::new(|| {
    let best = fearless_simd::Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("portable", best.as_sse2().map(Level::Portable)),
    ];
    #[cfg(target_arch = "aarch64")]
    let levels = [("neon", best.as_neon().map(Level::Portable))];
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let levels = [("portable", Some(Level::Portable(Portable::new())))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
});
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The levels that this processor has, by name, best first.
pub fn available() -> &'static [(&'static str, Level)] {
    &AVAILABLE
}

#[inline]
pub fn level() -> Level {
    AVAILABLE[CHOSEN.load(Relaxed)].1
}

/// Makes every kernel in this process run at the named level. Results do not change.
pub fn choose(name: &str) -> Result<()> {
    let index = AVAILABLE.iter().position(|&(known, _)| known == name);
    let index =
        index.ok_or_else(|| Error::Invalid(format!("this processor has no level {name:?}")))?;
    CHOSEN.store(index, Relaxed);
    Ok(())
}

/// Asks for the cache line at `address`, which need not be valid, without waiting for it.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", allow(unsafe_code))]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses no memory, and every x86-64 processor has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // Stable Rust has the instruction on no other architecture.
    let _ = address;
}

/// Brings `values` into the cache in order, which is several times faster than missing on each
/// line. Long ones are read, because a long run of prefetches is partly dropped.
#[inline(always)]
pub(crate) fn prefetch_all<T: Copy>(values: &[T]) {
    let lines = values.iter().step_by(64 / size_of::<T>());
    match size_of_val(values) {
        ..=4096 => lines.for_each(|value| prefetch(value)),
        _ => lines.for_each(|&value| _ = std::hint::black_box(value)),
    }
}

/// `run!(simd => body)` compiles `body` once per level, with `simd` bound to its token, and runs
/// the chosen one. Only code inlined into `body` gets that level's instructions.
macro_rules! run {
    ($simd:pat => $body:expr) => {
        match $crate::simd::level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(token) => $crate::simd::run!(token, $simd => $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(token) => $crate::simd::run!(token, $simd => $body),
            $crate::simd::Level::Portable(token) => $crate::simd::run!(token, $simd => $body),
        }
    };
    ($token:expr, $simd:pat => $body:expr) => {{
        let $simd = ::std::convert::identity($token);
        ::fearless_simd::Simd::vectorize($token, #[inline(always)] || $body)
    }};
}
pub(crate) use run;
