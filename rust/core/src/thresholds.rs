//! Where one way of working gives way to another. They were found by measuring, and change only
//! the time taken and the rounding, never what is computed.

// The sparse form of a codebook.

/// A feature with sums in more than one unit in this many has its weights written out, as reading
/// one sum costs about as much as reading this many weights.
pub const UNITS_PER_SUM_OF_A_RARE_FEATURE: usize = 12;
/// Every feature is written out if that takes at most this many weights for each stored sum...
pub const WEIGHTS_PER_SUM_TO_WRITE_ALL: usize = 16;
/// ... or at most this many in all.
pub const WEIGHTS_ALWAYS_WRITTEN: usize = 1 << 19;
/// For norms: adding one sum to a window costs about as much as smoothing this many units.
pub const UNITS_SMOOTHED_PER_SUM_IN_A_WINDOW: f64 = 1.5;

// The first pass for small maps.

/// It suits maps of up to this many units, or of up to this many weights.
pub const FEW_UNITS: usize = 64;
pub const FEW_WEIGHTS: usize = 2000;
/// Beyond this width, a vector of rows no longer stays in the cache.
pub const FEW_UNITS_WIDTH: usize = 4096;
/// Its tasks are up to this many blocks long, as each has little to do.
pub const FEW_UNITS_BLOCKS_PER_TASK: usize = 8;

// Products in 16 bits.

/// Rounding the codebook is repaid from this many rows on, if they also use each feature this often.
pub const ROUNDED_ROWS: usize = 256;
pub const ROUNDED_USES_PER_FEATURE: usize = 48;
/// Narrower codebooks and shorter rows spend their time outside the products.
pub const ROUNDED_BYTES_PER_FEATURE: usize = 512;
pub const ROUNDED_BYTES_PER_ROW: usize = 160;
/// Every unit that is asked for must be measured again, so at most one in this many may be.
pub const ROUNDED_UNITS_PER_ANSWER: usize = 128;
/// Neither the rounded copy of the weights nor the copy by units is larger than this.
pub const COPY_BYTES: usize = 64 << 20;
/// The copy by units pays for rows that have more than one feature in this many.
pub const FEATURES_PER_VALUE_TO_COPY: usize = 12;
/// This many rows show how many units the rounding leaves in doubt.
pub const TRIAL_ROWS: usize = 12;
/// Measuring a doubtful unit costs what rounding saves on this many bytes of a feature's weights,
/// with the copy by units and without it.
pub const BYTES_PER_DOUBT_WITH_COPY: usize = 192;
pub const BYTES_PER_DOUBT: usize = 4096;

// Rows with many units in doubt.

/// Beyond this many, a second screen in `f64` is faster than measuring them one by one.
pub const CROWD: usize = 6;
/// Each thread remembers about this many answers, for rows that are repeated.
pub const REMEMBERED_ANSWERS: usize = 1 << 14;

// Blocks of rows.

/// All threads' blocks together take about this much memory.
pub const BLOCK_BYTES: usize = 32 << 20;
/// A block reads the codebook once, so it has a sparse row for every few features, or a dense row
/// for each, up to a limit.
pub const FEATURES_PER_SPARSE_BLOCK_ROW: usize = 4;
pub const DENSE_BLOCK_ROWS: usize = 96;
/// A block has at least this many rows, and this many pairs of a row and a unit.
pub const LEAST_BLOCK_ROWS: usize = 24;
pub const LEAST_BLOCK_PAIRS: usize = 8192;
/// With more features than this, a strip of the codebook no longer stays in the core's own cache.
pub const CACHED_FEATURES: usize = 2048;

// Training.

/// Sums of up to this many values stay in the cache, so the rows can come in their own order,
/// if there are this many for each unit.
pub const CACHED_SUMS: usize = 50_000;
pub const ROWS_PER_UNIT_FOR_CACHED_SUMS: usize = 16;
/// Up to this many units, looking `h(c, k)` up beats smoothing in two passes.
pub const TABULATED_UNITS: usize = 64;
/// A share of fewer multiply-adds in an online step does not pay for waking a thread.
pub const LEAST_ONLINE_SHARE: usize = 30_000;
/// Every step of an online run pays for each feature that any of its rows misses. So a run has at
/// most this many such features, or one for this many values of a row.
pub const GAPS_IN_A_RUN: usize = 16;
pub const VALUES_PER_GAP_IN_A_RUN: usize = 8;

// Similarities.

/// A feature that more than one known row in this many has is written out, zeros and all.
pub const KNOWN_ROWS_PER_USE_OF_A_FREQUENT_FEATURE: usize = 10;
