//! The two precisions, the instruction sets, and small vector helpers for both.

pub use fearless_simd::Level;
use fearless_simd::{Simd, SimdFloatElement, prelude::*};

/// Units are padded to a multiple of this, which every vector width divides.
pub const GROUP: usize = 16;

/// The widest vector of `T` in the instruction set `S`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Send + Sync + 'static {
    const ZERO: Self;
    const INFINITY: Self;
    /// The largest relative error of one rounding.
    const ROUNDOFF: f64;
    /// Weights below this are flushed to zero, before they become slow denormals.
    const NEGLIGIBLE: f64;
    /// A size that sums may reach and still leave room below overflow.
    const HUGE: f64;

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;

    #[inline(always)]
    fn is_missing(self) -> bool {
        self.wide().is_nan()
    }

    /// Neither zero nor missing.
    #[inline(always)]
    fn is_nonzero(self) -> bool {
        self.wide().abs() > 0.0
    }

    #[inline(always)]
    fn flushed(value: f64) -> Self {
        Self::of(if value.abs() < Self::NEGLIGIBLE { 0.0 } else { value })
    }
}

macro_rules! real {
    ($type:ty, $negligible:expr, $huge:expr) => {
        impl Real for $type {
            const ZERO: Self = 0.0;
            const INFINITY: Self = <$type>::INFINITY;
            const ROUNDOFF: f64 = <$type>::EPSILON as f64 / 2.0;
            const NEGLIGIBLE: f64 = $negligible;
            const HUGE: f64 = $huge;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }
        }
    };
}
real!(f32, 1e-32, 1e36);
real!(f64, 1e-290, 1e300);

/// The instruction sets that this CPU runs, best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let candidates = [
        #[cfg(target_arch = "x86_64")]
        ("avx512", best.as_avx512().map(Level::Avx512)),
        #[cfg(target_arch = "x86_64")]
        ("avx2", best.as_avx2().map(Level::Avx2)),
        #[cfg(target_arch = "x86_64")]
        ("sse2", best.as_sse2().map(Level::Sse2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best.as_neon().map(Level::Neon)),
        ("scalar", Some(Level::fallback())),
    ];
    candidates.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

#[inline(always)]
pub fn lanes<T: Real, S: Simd>() -> usize {
    Vector::<T, S>::LEN
}

#[inline(always)]
pub fn splat<T: Real, S: Simd>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

#[inline(always)]
pub fn load<T: Real, S: Simd>(simd: S, values: &[T], at: usize) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, &values[at..at + lanes::<T, S>()])
}

/// The `V` vectors from `first` on.
#[inline(always)]
pub fn load_strip<T: Real, S: Simd, const V: usize>(
    simd: S,
    values: &[T],
    first: usize,
) -> [Vector<T, S>; V] {
    let run = &values[first..first + V * lanes::<T, S>()];
    let mut strip = [splat(simd, T::ZERO); V];
    for (v, vector) in strip.iter_mut().enumerate() {
        *vector = load(simd, run, v * lanes::<T, S>());
    }
    strip
}

#[inline(always)]
pub fn group_mut<T>(values: &mut [T], first: usize) -> &mut [T; GROUP] {
    values[first..].first_chunk_mut().expect("units are padded to whole groups")
}

/// Starts to bring `values` into the cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    for value in values.iter().step_by(64 / size_of::<T>()) {
        prefetch_address(std::ptr::from_ref(value).addr());
    }
}

#[inline(always)]
pub fn prefetch_address(address: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE, and a prefetch is only a hint that cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Stores `vectors` side by side at the start of `out`.
#[inline(always)]
pub fn store<T: Real, S: Simd>(vectors: &[Vector<T, S>], out: &mut [T]) {
    let lanes = lanes::<T, S>();
    let out = &mut out[..vectors.len() * lanes];
    for (v, vector) in vectors.iter().enumerate() {
        vector.store_slice(&mut out[v * lanes..][..lanes]);
    }
}

/// Writes the columns of a square of one vector a side, whose rows start `pitch` apart.
#[inline(always)]
pub fn transpose<T: Real, S: Simd>(simd: S, values: &[T], pitch: usize, out: &mut [T]) {
    let lanes = lanes::<T, S>();
    let mut square = [splat(simd, T::ZERO); GROUP];
    for (row, vector) in square[..lanes].iter_mut().enumerate() {
        *vector = load(simd, values, row * pitch);
    }
    for _ in 0..lanes.ilog2() {
        let before = square;
        for row in 0..lanes / 2 {
            square[2 * row] = before[row].zip_low(before[row + lanes / 2]);
            square[2 * row + 1] = before[row].zip_high(before[row + lanes / 2]);
        }
    }
    store::<T, S>(&square[..lanes], out);
}

/// Reads each lane of `pairs`, and `pair`, as two `i16`, and adds their dot product to the `i32`
/// in that lane of `sums`.
#[inline(always)]
pub fn add_pair_products<S: Simd>(simd: S, pairs: S::f32s, pair: f32, sums: S::f32s) -> S::f32s {
    let (pairs, pair): (S::i16s, S::i16s) = (pairs.bitcast(), S::f32s::splat(simd, pair).bitcast());
    (sums.bitcast::<S::i32s>() + pairs.pairwise_dot_product(pair)).bitcast()
}

/// The smallest of `values`, whose length is a multiple of [`GROUP`].
#[inline(always)]
pub fn minimum<T: Real, S: Simd>(simd: S, values: &[T]) -> T {
    let mut least = splat(simd, T::INFINITY);
    for chunk in values.chunks_exact(lanes::<T, S>()) {
        least = least.min(load(simd, chunk, 0));
    }
    least.reduce_min()
}

/// The first index from `start` on whose value is at most `limit`.
#[inline(always)]
pub fn next_within<T: Real, S: Simd>(simd: S, values: &[T], start: usize, limit: T) -> Option<usize> {
    let lanes = lanes::<T, S>();
    let limit = splat(simd, limit);
    let first = start - start % lanes;
    let mut wanted = u64::MAX << (start % lanes);
    for (v, chunk) in values[first..].chunks_exact(lanes).enumerate() {
        let within = load(simd, chunk, 0).simd_le(limit).to_bitmask() & wanted;
        if within != 0 {
            return Some(first + v * lanes + within.trailing_zeros() as usize);
        }
        wanted = u64::MAX;
    }
    None
}

/// Covers `0..$len` with strips of `$V` vectors starting at `$first`, the widest that fit first.
/// `$V` is a constant, so a strip's sums stay in registers.
macro_rules! in_strips {
    ($len:expr, $lanes:expr, [$($width:literal),+], |$first:ident, $V:ident| $body:expr) => {{
        let mut $first = 0;
        $(while $first + $width * $lanes <= $len {
            const $V: usize = $width;
            $body;
            $first += $width * $lanes;
        })+
    }};
}
pub(crate) use in_strips;
