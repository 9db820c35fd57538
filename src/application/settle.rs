//! What is derived from the folded events when a report is asked for.

use super::Application;
use crate::units::{Count, Millis, Timestamp};

impl Application {
    /// Brings everything that is derived up to date, so that rules can look. Folding may go on after it.
    pub fn settle(&mut self) {
        self.cluster.count_until(self.span.map(|(_, last)| last));
        for query in self.queries.values_mut() {
            query.resolve(&mut self.stages);
        }
        if self.cluster.peak_cores == Count::ZERO {
            let number = |key| self.settings.get(key)?.parse::<u64>().ok();
            let asked_for = number("spark.executor.cores").zip(number("spark.executor.instances"));
            let cores = Count(asked_for.map_or(0, |(cores, executors)| cores.saturating_mul(executors)));
            self.stages.iter_mut().for_each(|stage| stage.cores_alive = cores);
        }
        self.share_wall_time();
    }

    /// Divides each moment among the stages that were running in it.
    fn share_wall_time(&mut self) {
        let edges = self.stages.iter().enumerate().flat_map(|(index, stage)| {
            [(stage.started(), false, index), (stage.started() + stage.wall(), true, index)]
        });
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable();
        // The time that a stage running since the first edge would have been given.
        let (mut given, mut running, mut previous) = (0.0, 0usize, Timestamp(0));
        let mut given_at_start = vec![0.0; self.stages.len()];
        for (time, is_end, index) in edges {
            if running > 0 {
                given += time.since(previous).as_seconds() / running as f64;
            }
            previous = time;
            if is_end {
                self.stages[index].own_wall = Millis::from_seconds(given - given_at_start[index]);
                running -= 1;
            } else {
                given_at_start[index] = given;
                running += 1;
            }
        }
    }
}
