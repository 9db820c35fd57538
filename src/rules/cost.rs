//! The price of a finding.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::application::Stage;
use crate::units::{Millis, core_time};

/// An estimate of what fixing a finding would save.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub wall_seconds: f64,
    pub core_seconds: f64,
}

impl Cost {
    pub fn new(wall: Millis, core_time: Millis) -> Self {
        Self { wall_seconds: wall.as_seconds(), core_seconds: core_time.as_seconds() }
    }

    /// Of a stage ending `delay` later than it could have, while its cores were held.
    pub fn of_delay(stage: &Stage, delay: Millis) -> Self {
        let wall = delay.min(stage.wall()).times(stage.own_share() * stage.repeats.as_f64());
        Self::new(wall, wall.times(stage.cores().as_f64()))
    }

    /// Of `work` of the stage's task time being needless.
    pub fn of_work(stage: &Stage, work: Millis) -> Self {
        Self::of_delay(stage, stage.wall().times(work / stage.totals.task_time))
    }

    pub fn wall(self) -> Millis {
        Millis::from_seconds(self.wall_seconds)
    }

    pub fn core_time(self) -> Millis {
        Millis::from_seconds(self.core_seconds)
    }

    pub fn times(self, factor: f64) -> Self {
        Self::new(self.wall().times(factor), self.core_time().times(factor))
    }

    pub fn is_nothing(self) -> bool {
        self == Self::default()
    }

    /// Orders costs, the dearest first.
    pub fn dearest_first(self, other: Self) -> std::cmp::Ordering {
        other
            .core_seconds
            .total_cmp(&self.core_seconds)
            .then(other.wall_seconds.total_cmp(&self.wall_seconds))
    }
}

impl std::ops::Add for Cost {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.wall() + other.wall(), self.core_time() + other.core_time())
    }
}

/// Never below zero.
impl std::ops::Sub for Cost {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.wall() - other.wall(), self.core_time() - other.core_time())
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| sum + cost)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.wall_seconds > 0.0, self.core_seconds > 0.0) {
            (true, true) => write!(f, "{}, {}", self.wall(), core_time(self.core_seconds)),
            (true, false) => write!(f, "{}", self.wall()),
            (false, true) => f.write_str(&core_time(self.core_seconds)),
            (false, false) => f.write_str("-"),
        }
    }
}
