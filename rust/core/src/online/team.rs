//! The once-a-step exchange between threads, and the choice of how many to use.

use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};
use std::time::{Duration, Instant};

/// What one share, or the whole team, found in a step.
#[derive(Clone, Copy)]
pub struct Bid {
    pub measure: f64,
    pub unit: usize,
    pub least_scale: f64,
    pub stop: bool,
}

/// On cache lines of its own, so that only its owner's writes disturb its readers.
#[derive(Default)]
#[repr(align(128))]
struct Slot {
    round: AtomicU64,
    measure: AtomicU64,
    unit: AtomicU64,
    least_scale: AtomicU64,
    stop: AtomicBool,
}

pub struct Team {
    /// Two for each member, used in turn: a member is never more than one round ahead.
    slots: Vec<[Slot; 2]>,
    failed: AtomicBool,
}

impl Team {
    pub fn new(size: usize) -> Self {
        Self { slots: (0..size).map(|_| Default::default()).collect(), failed: AtomicBool::new(false) }
    }

    pub fn size(&self) -> usize {
        self.slots.len()
    }

    pub fn seat(&self, index: usize) -> Seat<'_> {
        Seat { team: self, index, round: 0, waited: Duration::ZERO }
    }
}

pub struct Seat<'a> {
    team: &'a Team,
    index: usize,
    round: u64,
    /// The time lost to waits so long that another member cannot have been running.
    pub waited: Duration,
}

impl Seat<'_> {
    pub fn offer(&mut self, bid: Bid) {
        self.round += 1;
        let slot = &self.team.slots[self.index][self.round as usize % 2];
        slot.measure.store(bid.measure.to_bits(), Relaxed);
        slot.unit.store(bid.unit as u64, Relaxed);
        slot.least_scale.store(bid.least_scale.to_bits(), Relaxed);
        slot.stop.store(bid.stop, Relaxed);
        slot.round.store(self.round, Release);
    }

    /// Waits for every offer of this round. Shares ascend, so the lowest unit wins a tie.
    pub fn best(&mut self) -> Bid {
        let mut best = Bid { measure: f64::INFINITY, unit: 0, least_scale: f64::INFINITY, stop: false };
        for slots in &self.team.slots {
            let slot = &slots[self.round as usize % 2];
            self.wait_for(slot);
            let measure = f64::from_bits(slot.measure.load(Relaxed));
            if measure < best.measure {
                (best.measure, best.unit) = (measure, slot.unit.load(Relaxed) as usize);
            }
            best.least_scale = best.least_scale.min(f64::from_bits(slot.least_scale.load(Relaxed)));
            best.stop |= slot.stop.load(Relaxed);
        }
        best
    }

    fn wait_for(&mut self, slot: &Slot) {
        for _ in 0..1000 {
            if slot.round.load(Acquire) == self.round {
                return;
            }
            std::hint::spin_loop();
        }
        let started = Instant::now();
        while slot.round.load(Acquire) != self.round {
            assert!(!self.team.failed.load(Relaxed), "another worker failed");
            std::thread::yield_now();
        }
        self.waited += started.elapsed();
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.team.failed.store(true, Relaxed);
        }
    }
}

/// On a busy machine a team is slower than one thread, so it then works alone, for ever longer.
pub struct Pace {
    full_size: usize,
    stints_alone: u32,
    backoff: u32,
}

impl Pace {
    pub fn new(wanted: usize) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        Self { full_size: if wanted > 1 { wanted.min(cores()) } else { 1 }, stints_alone: 0, backoff: 2 }
    }

    pub fn team_size(&self) -> usize {
        if self.stints_alone > 0 { 1 } else { self.full_size }
    }

    pub fn record(&mut self, waited: Duration, elapsed: Duration) {
        if self.stints_alone > 0 {
            self.stints_alone -= 1;
        } else if waited > elapsed / 3 {
            self.stints_alone = self.backoff;
            self.backoff = (self.backoff * 4).min(64);
        } else {
            self.backoff = 2;
        }
    }
}
