//! A task that took far longer than its peers, which is either skew or a straggler.

use serde::{Deserialize, Serialize};

use crate::model::{Part, Stage, TaskSample};
use crate::rules::Claim;
use crate::units::{Count, Millis, median};

const FEWEST_TASKS: Count = Count(3);
/// From this many times its peers' data, a task's time is put down to its data.
const MORE_DATA: f64 = 2.0;
/// Merging small partitions raises the median, so among few tasks this share of `--skew-ratio`
/// in the data is enough.
const RATIO_AMONG_FEW: f64 = 0.6;
/// A task holds up a stage if it lasts this share of it.
const DOMINANT_SHARE: f64 = 0.6;
const IDLE_CPU_SHARE: f64 = 0.05;
/// What a new JVM may spend on class loading, compiling and starting Python.
const WARM_UP: Millis = Millis::seconds(3);

/// Records read, bytes read and records written.
type Sizes = [u64; 3];

pub struct Outlier<'a> {
    pub task: &'a TaskSample,
    /// What the task would have taken if it were like its peers.
    pub usual: Millis,
    pub usual_sizes: Sizes,
}

impl<'a> Outlier<'a> {
    /// The slowest task that took `ratio` times as long as the tasks that it can be compared with.
    pub fn of(stage: &'a Stage, ratio: f64) -> Option<Self> {
        Self::by_time(stage, ratio).or_else(|| Self::by_data(stage, ratio * RATIO_AMONG_FEW))
    }

    fn by_time(stage: &'a Stage, ratio: f64) -> Option<Self> {
        if stage.totals.tasks < FEWEST_TASKS {
            return None;
        }
        let median = stage.tasks.all.median_duration();
        let slow = stage.tasks.slowest.iter().take_while(|task| task.duration / median >= ratio);
        slow.map(|task| Self::new(stage, task, median)).find(|outlier| {
            // Record counts overrule timing: warm-up does not explain away that much more data.
            outlier.ratio() >= ratio || (outlier.data_ratio() >= Some(ratio) && outlier.ratio() >= MORE_DATA)
        })
    }

    /// A task that read several times the shuffle data of most others, and held up the stage.
    fn by_data(stage: &'a Stage, ratio: f64) -> Option<Self> {
        let task = stage.tasks.slowest.first()?;
        if !stage.totals.reads_shuffle() || task.duration / stage.wall() < DOMINANT_SHARE {
            return None;
        }
        let others = || stage.tasks.all.tasks.iter().filter(|other| other.id != task.id);
        let has_far_less = |other: &&TaskSample| {
            (task.records_read / other.records_read).max(task.bytes_read / other.bytes_read)
                >= ratio.max(MORE_DATA)
        };
        let peers: Vec<_> = others().filter(has_far_less).collect();
        let outlier = Self {
            task,
            usual: median(peers.iter().map(|peer| peer.duration))?,
            usual_sizes: std::array::from_fn(|index| {
                median(peers.iter().map(|peer| sizes(peer)[index])).unwrap_or(0)
            }),
        };
        (peers.len() * 2 >= others().count() && outlier.ratio() >= MORE_DATA).then_some(outlier)
    }

    fn new(stage: &Stage, task: &'a TaskSample, stage_median: Millis) -> Self {
        let usual_sizes = std::array::from_fn(|index| stage.tasks.all.median(|task| sizes(task)[index]));
        let is_ordinary = |task: &TaskSample| data_ratio(task, usual_sizes) < Some(MORE_DATA);
        let mut usual = stage_median;
        if task.first_wave {
            let peers =
                || stage.tasks.first_wave.tasks.iter().filter(|peer| peer.id != task.id && is_ordinary(peer));
            let alike = median(peers().filter(|peer| peer.cold == task.cold).map(|peer| peer.duration));
            let of_any = median(peers().map(|peer| peer.duration));
            // Only a real JVM reports CPU time, and only a real one warms up.
            let is_warming = task.cpu_time > Millis::ZERO && is_ordinary(task);
            usual = usual.max(match alike {
                Some(alike) => alike,
                None if is_warming && (task.cold || of_any.is_none()) => stage_median + WARM_UP,
                None => of_any.unwrap_or_default(),
            });
        }
        Self { task, usual: usual.max(task.deserialize_time), usual_sizes }
    }

    fn ratio(&self) -> f64 {
        self.task.duration / self.usual
    }

    /// Its data over its peers'. `None` if the log gives no sizes.
    pub fn data_ratio(&self) -> Option<f64> {
        data_ratio(self.task, self.usual_sizes)
    }

    /// Whether the task demonstrably had no more data than its peers. In a stage that reads
    /// nothing there are no sizes to go by, but a task that hardly computed had no more work.
    pub fn is_straggler(&self) -> bool {
        let has_idled =
            self.task.cpu_time > Millis::ZERO && self.task.cpu_time / self.task.duration < IDLE_CPU_SHARE;
        self.data_ratio().map_or(has_idled, |ratio| ratio < MORE_DATA)
    }

    pub fn excess(&self) -> Millis {
        self.task.duration - self.usual
    }

    /// The cores that stood by while the task ran on. Its own work would only be spread over them.
    pub fn claim_on_idle_cores(&self, stage: &Stage) -> Claim {
        const IDLE: &[Part] = &[Part::IdleNarrow, Part::IdleTail, Part::UnknownCores];
        let beside_it = self.excess().times(stage.cores().as_f64() - stage.cpus_per_task);
        Claim::of_parts(stage, IDLE, beside_it / stage.ledger.sum(IDLE).core_time())
    }
}

fn sizes(task: &TaskSample) -> Sizes {
    [task.records_read.0, task.bytes_read.0, task.records_written.0]
}

/// The most by which the task exceeds the usual one, in what it read or wrote.
fn data_ratio(task: &TaskSample, usual_sizes: Sizes) -> Option<f64> {
    let known = sizes(task).into_iter().zip(usual_sizes).filter(|&(own, usual)| own > 0 || usual > 0);
    known.map(|(own, usual)| own as f64 / usual.max(1) as f64).reduce(f64::max)
}

/// The length and skew ratio of each stage that no other exceeds in both.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SkewPeaks(Vec<(Millis, f64)>);

impl SkewPeaks {
    pub fn add(&mut self, stage: &Stage) {
        /// Ratios are kept to two decimals, and long runs have many.
        const PEAKS_KEPT: usize = 200;
        if stage.totals.tasks < FEWEST_TASKS {
            return;
        }
        let median = stage.tasks.all.median_duration();
        let ratios = stage.tasks.slowest.iter().take(3).map(|task| Outlier::new(stage, task, median).ratio());
        let (wall, ratio) = (stage.wall(), (ratios.fold(1.0, f64::max) * 100.0).round() / 100.0);
        if !self.0.iter().any(|&(longer, higher)| longer >= wall && higher >= ratio) {
            self.0.retain(|&(other_wall, other_ratio)| other_wall > wall || other_ratio > ratio);
            self.0.insert(self.0.partition_point(|&(longer, _)| longer > wall), (wall, ratio));
            self.0.truncate(PEAKS_KEPT);
        }
    }

    /// The highest ratio among the stages that are a real share of the run.
    pub fn worst(&self, run: Millis) -> f64 {
        let shortest = run.times(0.05).min(Millis::minutes(1));
        self.0.iter().filter(|(wall, _)| *wall >= shortest).map(|(_, ratio)| *ratio).fold(1.0, f64::max)
    }
}
