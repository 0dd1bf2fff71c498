//! A seeded simulation: two replicas of the real engine on one real database, with real git and real commands, against
//! a forge, a model and people that are all simulated. `docs/testing.md` says what it does to them.

mod branches;
mod forge;
mod hearing;
mod merges;
mod people;
mod promises;
mod schedule;
mod stories;
mod world;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};

use self::schedule::Simulation;
use self::stories::Story;
use self::world::{Fault, FaultCounts};

const SEEDS: &str = "FORGECREW_TEST_SEEDS";

#[derive(Clone, Copy)]
struct Trial {
    seed: u64,
    story: Story,
    /// With this there is no other fault than a crash at that boundary, if the story has so many.
    only_crash_at: Option<u64>,
    removed: Option<Guard>,
}

#[derive(Clone, Copy, PartialEq)]
enum Guard {
    LeaseCheck,
    MarkerLookUp,
    Reservation,
}

impl Trial {
    fn of(seed: u64) -> Self {
        Self { seed, story: Story::ALL[seed as usize % Story::ALL.len()], only_crash_at: None, removed: None }
    }

    /// On a thread of its own, since the store's seam belongs to the thread.
    fn play(self, is_told: bool) -> Result<FaultCounts> {
        let play = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                let mut simulation = Simulation::new(self).await?;
                let outcome = simulation.run().await;
                if is_told {
                    simulation.tell().await;
                }
                outcome
            })
        };
        let outcome = std::thread::Builder::new().stack_size(64 << 20).spawn(play)?.join().ok().context("it panicked");
        outcome.flatten().with_context(|| format!("{SEEDS}={} ({:?})", self.seed, self.story))
    }
}

/// Side by side, until five have failed.
fn play_all(numbers: Range<u64>, trial: impl Fn(u64) -> Trial + Sync) -> FaultCounts {
    let next = AtomicU64::new(numbers.start);
    let counts = Mutex::new(FaultCounts::default());
    let failures = Mutex::new(Vec::new());
    let play = || {
        let take = || {
            Some(next.fetch_add(1, Ordering::Relaxed))
                .filter(|it| numbers.contains(it) && failures.lock().unwrap().len() < 5)
        };
        for number in std::iter::from_fn(take) {
            match trial(number).play(numbers.end - numbers.start == 1) {
                Ok(its) => counts.lock().unwrap().add(its),
                Err(error) => failures.lock().unwrap().push(format!("number {number}: {error:#}")),
            }
        }
    };
    // A seed often waits for its database or a command.
    let threads = 2 * std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(play))));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    counts.into_inner().unwrap()
}

#[test]
#[ignore = "needs /dev/shm, and minutes"]
fn the_promises_hold_under_faults() {
    let wanted = std::env::var(SEEDS).unwrap_or("0..200".into());
    let number = |text: &str| text.parse::<u64>().expect("seeds are given as 17 or as 0..200");
    let seeds = wanted
        .split_once("..")
        .map_or_else(|| number(&wanted)..number(&wanted) + 1, |(from, to)| number(from)..number(to));
    let counts = play_all(seeds.clone(), Trial::of);
    println!("{seeds:?}: {counts:?}");
    assert!(seeds.count() < 100 || counts.faults.len() == Fault::KINDS, "a kind of fault never struck");
}

/// They tell the same story only as long as the engine takes the same steps.
#[test]
#[ignore = "needs /dev/shm"]
fn seeds_that_have_found_a_fault() {
    const SEEDS: [(u64, Story); 5] = [
        (143, Story::Plan),
        (198, Story::Thrifty),
        (1023, Story::Plan),
        (1277, Story::Unreviewed),
        (4033, Story::Commands),
    ];
    play_all(0..SEEDS.len() as u64, |place| {
        let (seed, story) = SEEDS[place as usize];
        Trial { story, ..Trial::of(seed) }
    });
}

#[test]
#[ignore = "needs /dev/shm"]
fn slow_a_crash_at_any_one_boundary_breaks_no_promise() {
    for story in [Story::Fix, Story::Plan, Story::Followed] {
        let trial = |boundary| Trial { story, only_crash_at: Some(boundary), ..Trial::of(0) };
        let boundaries = trial(u64::MAX).play(false).unwrap().boundaries;
        let counts = play_all(0..boundaries, trial);
        println!("{story:?}: {:?}", counts.faults);
        assert_eq!(counts.faults[&Fault::Crash], boundaries);
    }
}

#[test]
#[ignore = "needs /dev/shm"]
fn slow_it_notices_a_guard_that_is_removed() {
    for (guard, story, complaint) in [
        (Guard::LeaseCheck, Story::Fix, "promise 2: a worker wrote to"),
        (Guard::MarkerLookUp, Story::Fix, "promise 3: twice on the forge"),
        (Guard::Reservation, Story::Thrifty, "promise 9: the provider has billed"),
    ] {
        let trial = |seed| Trial { story, removed: Some(guard), ..Trial::of(seed) };
        let is_caught =
            |seed: &u64| trial(*seed).play(false).is_err_and(|error| format!("{error:#}").contains(complaint));
        let seed = (0..100).find(is_caught).unwrap_or_else(|| panic!("no seed says: {complaint}"));
        println!("seed {seed}: {complaint}");
        Trial { removed: None, ..trial(seed) }.play(false).unwrap();
    }
}
