//! Runs a kernel without the GIL, on threads of our own, and heeds Ctrl-C meanwhile.

use std::cell::RefCell;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sparsom_core::simd::{Level, levels};
use sparsom_core::workers::Workers;

/// A job of fewer multiply-adds is over before a sleeping thread wakes.
const SMALL_JOB: usize = 4_000_000;
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// A pool and the process that started it.
struct Owned(Option<ThreadPool>, u32);

impl Drop for Owned {
    fn drop(&mut self) {
        // After a fork its threads are gone, and waking them to stop could hang.
        if self.1 != std::process::id() {
            std::mem::forget(self.0.take());
        }
    }
}

thread_local! {
    /// One pool for each calling thread, so that concurrent fits never queue behind each other.
    static POOL: RefCell<Option<Owned>> = const { RefCell::new(None) };
}

fn take_pool(threads: usize) -> PyResult<Owned> {
    let fits = |owned: &Owned| {
        owned.1 == std::process::id()
            && owned.0.as_ref().is_some_and(|pool| pool.current_num_threads() == threads)
    };
    if let Some(owned) = POOL.take().filter(fits) {
        return Ok(owned);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool =
        pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start {threads} threads: {error}")))?;
    Ok(Owned(Some(pool), std::process::id()))
}

/// From Python: anything with `n_threads` and `simd`, the name of an instruction set.
#[derive(Clone, Copy)]
pub struct Runner {
    level: Level,
    threads: usize,
}

impl<'py> FromPyObject<'_, 'py> for Runner {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let threads: usize = object.getattr(intern!(object.py(), "n_threads"))?.extract()?;
        let simd: String = object.getattr(intern!(object.py(), "simd"))?.extract()?;
        let level = levels().into_iter().find(|(name, _)| *name == simd);
        let (_, level) =
            level.ok_or_else(|| PyValueError::new_err(format!("this CPU has no SIMD level {simd:?}")))?;
        Ok(Self { level, threads: threads.max(1) })
    }
}

impl Runner {
    /// `work` is a rough count of the kernel's multiply-adds.
    pub fn run<R: Send>(
        self,
        py: Python,
        work: usize,
        kernel: impl FnOnce(&Workers) -> R + Send,
    ) -> PyResult<R> {
        if work < SMALL_JOB {
            return Ok(py.detach(|| kernel(&Workers::new(self.level, 1))));
        }
        let owned = take_pool(self.threads)?;
        let (pool, workers) =
            (owned.0.as_ref().expect("set until dropped"), &Workers::new(self.level, self.threads));
        let (mut result, mut signal) = (None, Ok(()));
        py.detach(|| {
            pool.in_place_scope(|scope| {
                let ((running, ended), result) = (channel::<()>(), &mut result);
                scope.spawn(move |_| {
                    let _until_done = running;
                    *result = Some(kernel(workers));
                });
                while signal.is_ok() && ended.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout) {
                    signal = Python::attach(|py| py.check_signals());
                }
                workers.cancel();
            })
        });
        POOL.set(Some(owned));
        signal.map(|()| result.expect("the scope waits for the kernel"))
    }
}
