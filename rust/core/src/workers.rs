//! How a kernel call runs: its instruction set, its threads and its stop signal.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::simd::Level;

/// With more than one thread, kernels must be called inside a rayon pool of that size.
pub struct Workers {
    pub level: Level,
    pub threads: usize,
    cancelled: AtomicBool,
}

impl Workers {
    pub fn new(level: Level, threads: usize) -> Self {
        Self { level, threads, cancelled: AtomicBool::new(false) }
    }

    /// Asks the kernel to return early. Its output is then worthless; the codebook stays valid.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// For a job that cannot keep more threads busy. It is never cancelled.
    pub fn at_most(&self, threads: usize) -> Self {
        Self::new(self.level, self.threads.min(threads))
    }

    /// Runs every task. Threads take them from one queue, and each has one scratch space.
    pub fn each<Task, Scratch>(
        &self,
        tasks: impl Iterator<Item = Task> + Send,
        scratch: impl Fn() -> Scratch + Sync,
        work: impl Fn(&mut Scratch, Task) + Sync,
    ) {
        let queue = Mutex::new(tasks);
        let next = || queue.lock().expect("another worker failed").next();
        let drain = || {
            let mut space = None;
            while let Some(task) = next() {
                work(space.get_or_insert_with(&scratch), task);
            }
        };
        if self.threads == 1 {
            return drain();
        }
        rayon::in_place_scope(|scope| {
            (1..self.threads).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
    }
}
