//! A task that took far longer than its peers, which is either skew or a straggler.

use crate::application::{Application, Stage, TaskSample};
use crate::rules::Cost;
use crate::units::{Count, Millis, median};

const FEWEST_TASKS: Count = Count(3);
/// From this many times its peers' data, a task's time is put down to its data.
const MORE_DATA: f64 = 2.0;
const IDLE_CPU_SHARE: f64 = 0.05;
/// What a new JVM may spend on class loading, compiling and starting Python.
const WARM_UP: Millis = Millis::seconds(3);

pub struct Outlier<'a> {
    pub task: &'a TaskSample,
    /// What the task would have taken if it were like its peers.
    pub usual: Millis,
    /// Its data over the median task's. `None` if the log gives no sizes.
    pub data_ratio: Option<f64>,
}

impl<'a> Outlier<'a> {
    /// The slowest task that took `ratio` times as long as the tasks that it can be compared with.
    pub fn of(stage: &'a Stage, ratio: f64) -> Option<Self> {
        if stage.totals.tasks < FEWEST_TASKS {
            return None;
        }
        let median = stage.tasks.all.median_duration();
        let slow = stage.tasks.slowest.iter().take_while(|task| task.duration / median >= ratio);
        slow.map(|task| Self::new(stage, task, median)).find(|outlier| {
            // Record counts overrule timing: warm-up does not explain away that much more data.
            outlier.task.duration / outlier.usual >= ratio
                || (outlier.data_ratio >= Some(ratio) && outlier.task.duration / outlier.usual >= MORE_DATA)
        })
    }

    fn new(stage: &Stage, task: &'a TaskSample, stage_median: Millis) -> Self {
        let sample = &stage.tasks.all;
        let median_sizes = std::array::from_fn(|index| sample.median(|task| sizes(task)[index]));
        let is_ordinary =
            |peer: &&TaskSample| peer.id != task.id && data_ratio(peer, median_sizes) < Some(MORE_DATA);
        let data_ratio = data_ratio(task, median_sizes);
        let mut usual = stage_median;
        if task.first_wave {
            let peers = || stage.tasks.first_wave.tasks.iter().filter(is_ordinary);
            let alike = median(peers().filter(|peer| peer.cold == task.cold).map(|peer| peer.duration));
            let of_any = median(peers().map(|peer| peer.duration));
            // Only a real JVM reports CPU time, and only a real one warms up.
            let is_warming = task.cpu_time > Millis::ZERO && data_ratio.is_none_or(|ratio| ratio < MORE_DATA);
            usual = usual.max(match alike {
                Some(alike) => alike,
                None if is_warming && (task.cold || of_any.is_none()) => stage_median + WARM_UP,
                None => of_any.unwrap_or_default(),
            });
        }
        Self { task, usual: usual.max(task.deserialize_time), data_ratio }
    }

    /// Whether the task demonstrably had no more data than its peers. In a stage that reads
    /// nothing there are no sizes to go by, but a task that hardly computed had no more work.
    pub fn is_straggler(&self) -> bool {
        let has_idled =
            self.task.cpu_time > Millis::ZERO && self.task.cpu_time / self.task.duration < IDLE_CPU_SHARE;
        self.data_ratio.map_or(has_idled, |ratio| ratio < MORE_DATA)
    }

    pub fn excess(&self) -> Millis {
        self.task.duration - self.usual
    }

    /// How long the stage waited for the task, and the cores that stood by meanwhile. A slow task
    /// that ran alongside many others delayed nothing.
    pub fn cost(&self, stage: &Stage) -> Cost {
        let without_it =
            (stage.totals.task_time - self.excess()).per(stage.slots().max(stage.first_wave_size));
        let cost = Cost::of_delay(stage, self.excess().min(stage.wall() - without_it));
        Cost::new(
            cost.wall(),
            cost.core_time() - if stage.cores() > Count::ONE { cost.wall() } else { Millis::ZERO },
        )
    }
}

fn sizes(task: &TaskSample) -> [u64; 3] {
    [task.records_read.0, task.bytes_read.0, task.records_written.0]
}

/// The most by which the task exceeds the median task, in what it read or wrote.
fn data_ratio(task: &TaskSample, median_sizes: [u64; 3]) -> Option<f64> {
    let known = sizes(task).into_iter().zip(median_sizes).filter(|&(own, usual)| own > 0 || usual > 0);
    known.map(|(own, usual)| own as f64 / usual.max(1) as f64).reduce(f64::max)
}

/// The highest ratio of longest to usual task among the stages that are a real share of the run.
pub fn worst_skew_ratio(app: &Application) -> f64 {
    let floor = app.duration().times(0.05).min(Millis::minutes(1));
    let weighty =
        app.stages.iter().filter(|stage| stage.wall() >= floor && stage.totals.tasks >= FEWEST_TASKS);
    let ratios = weighty.flat_map(|stage| {
        let median = stage.tasks.all.median_duration();
        stage
            .tasks
            .slowest
            .iter()
            .take(3)
            .map(move |task| task.duration / Outlier::new(stage, task, median).usual)
    });
    (ratios.fold(1.0, f64::max) * 100.0).round() / 100.0
}
