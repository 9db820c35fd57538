//! Charts, drawn as SVG so that pages need no script.

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::model::{Outline, StageKey, StageOutline};
use crate::text::shorten;
use crate::units::{Count, Millis};

/// The same colours as the legend's classes in `style.css`. All read well on light and on dark.
#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Main,
    Second,
    Flagged,
    Failed,
}

impl Ink {
    fn colour(self) -> RGBColor {
        match self {
            Self::Main => RGBColor(0x3b, 0x82, 0xd6),
            Self::Second => RGBColor(0x98, 0xa2, 0xb0),
            Self::Flagged => RGBColor(0xe0, 0x8a, 0x12),
            Self::Failed => RGBColor(0xdc, 0x45, 0x45),
        }
    }

    pub fn class(self) -> &'static str {
        ["main", "second", "flagged", "failed"][self as usize]
    }
}

pub struct Figure {
    pub caption: String,
    pub legend: Vec<(Ink, &'static str)>,
    pub svg: String,
    pub is_wide: bool,
}

pub type Format<'a> = &'a dyn Fn(&f64) -> String;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

const WIDE: u32 = 1060;
const HALF: u32 = 520;
const STAGES_DRAWN: usize = 24;

pub fn as_time(seconds: &f64) -> String {
    if *seconds == 0.0 { "0".to_owned() } else { Millis::from_seconds(*seconds).to_string() }
}

pub fn as_count(count: &f64) -> String {
    match *count {
        1e9.. => format!("{:.1} G", count / 1e9),
        1e6.. => format!("{:.1} M", count / 1e6),
        _ if count.fract() != 0.0 => String::new(),
        _ => Count(*count as u64).to_string(),
    }
}

/// An axis without a format has no labels or grid lines.
fn draw(
    size: (u32, u32),
    (x_end, y_end): (f64, f64),
    (x_format, y_format): (Option<Format>, Option<Format>),
    content: impl FnOnce(&mut Chart) -> Option<()>,
) -> String {
    let mut svg = String::new();
    let end = |end: f64| if end > 0.0 { end.min(1e18) } else { 1.0 };
    let drawn = (|| {
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin_top(10).margin_right(28).x_label_area_size(26).y_label_area_size(72);
        let mut chart = builder.build_cartesian_2d(0.0..end(x_end), 0.0..end(y_end)).ok()?;
        let grid = Ink::Second.colour();
        let mut mesh = chart.configure_mesh();
        mesh.disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(grid.mix(0.25))
            .axis_style(grid.mix(0.6))
            .set_all_tick_mark_size(4);
        mesh.label_style(("sans-serif", 15)).x_labels(0).y_labels(0);
        if let Some(format) = x_format {
            mesh.x_labels(size.0 as usize / 110).x_label_formatter(format);
        }
        if let Some(format) = y_format {
            mesh.y_labels(5).y_label_formatter(format);
        }
        mesh.draw().ok()?;
        content(&mut chart)?;
        area.present().ok()
    })();
    // Drawing into a string does not fail.
    drawn.map(|()| svg).unwrap_or_default()
}

fn fill(chart: &mut Chart, boxes: impl IntoIterator<Item = ([(f64, f64); 2], Ink)>) -> Option<()> {
    chart
        .draw_series(boxes.into_iter().map(|(corners, ink)| Rectangle::new(corners, ink.colour().filled())))
        .ok()
        .map(drop)
}

/// One bar for each value, from left to right.
pub fn bars(
    caption: &str,
    values: &[(f64, Ink)],
    format: Format,
    mut legend: Vec<(Ink, &'static str)>,
) -> Figure {
    legend.retain(|(ink, _)| values.iter().any(|(_, used)| used == ink));
    let highest = values.iter().map(|(value, _)| *value).fold(0.0, f64::max);
    let svg =
        draw((HALF, 180), (values.len().max(8) as f64, highest * 1.05), (None, Some(format)), |chart| {
            fill(
                chart,
                values.iter().zip(0..).map(|(&(value, ink), index)| {
                    ([(f64::from(index) + 0.1, 0.0), (f64::from(index) + 0.9, value)], ink)
                }),
            )
        });
    Figure { caption: caption.to_owned(), legend, svg, is_wide: false }
}

pub struct Line {
    pub name: &'static str,
    pub ink: Ink,
    /// Seconds since the start, and the value.
    pub points: Vec<(f64, f64)>,
}

pub fn lines(caption: &str, lines: Vec<Line>, format: Format) -> Figure {
    let ends = lines
        .iter()
        .flat_map(|line| &line.points)
        .fold((0.0, 0.0), |(x, y), point| (point.0.max(x), point.1.max(y)));
    let svg = draw((HALF, 180), (ends.0, ends.1 * 1.1), (Some(&as_time), Some(format)), |chart| {
        lines.iter().try_for_each(|line| {
            chart
                .draw_series(LineSeries::new(line.points.iter().copied(), line.ink.colour().stroke_width(2)))
                .ok()
                .map(drop)
        })
    });
    let legend = lines.iter().filter(|_| lines.len() > 1).map(|line| (line.ink, line.name)).collect();
    Figure { caption: caption.to_owned(), legend, svg, is_wide: false }
}

pub fn cores(outline: &Outline) -> Figure {
    let (timeline, end) = (&outline.timeline, outline.duration.as_seconds());
    let offset = timeline.origin.unwrap_or(outline.started).since(outline.started).as_seconds();
    let steps = |series: &[Millis]| -> Vec<(f64, f64)> {
        let edges = series.iter().zip(0..).flat_map(|(&time, index)| {
            let from = (offset + timeline.step.as_seconds() * f64::from(index)).min(end);
            let to = (from + timeline.step.as_seconds()).min(end);
            // The last step is cut short by the end of the run.
            let cores =
                (time.as_seconds() / (to - from)).min(outline.peak_cores.as_f64().max(time / timeline.step));
            (to > from).then_some([(from, cores), (to, cores)])
        });
        edges.flatten().collect()
    };
    let (held, mut busy) = (steps(&timeline.held), steps(&timeline.busy));
    // Spark notes a task's end a moment after the next has begun.
    if outline.peak_cores > Count::ZERO {
        busy.iter_mut().for_each(|point| point.1 = point.1.min(outline.peak_cores.as_f64()));
    }
    let highest = held.iter().chain(&busy).map(|point| point.1).fold(1.0, f64::max);
    let svg = draw((WIDE, 170), (end, highest * 1.08), (Some(&as_time), Some(&as_count)), |chart| {
        chart.draw_series(AreaSeries::new(held, 0.0, Ink::Second.colour().mix(0.4))).ok()?;
        chart.draw_series(AreaSeries::new(busy, 0.0, Ink::Main.colour())).ok().map(drop)
    });
    Figure {
        caption: "Cores".into(),
        legend: vec![(Ink::Second, "held"), (Ink::Main, "busy")],
        svg,
        is_wide: true,
    }
}

pub fn stages(outline: &Outline, flagged: &[StageKey]) -> Figure {
    let mut stages: Vec<&StageOutline> = outline.stages.iter().collect();
    stages.sort_by_key(|stage| (!flagged.contains(&stage.key), std::cmp::Reverse(stage.wall)));
    stages.truncate(STAGES_DRAWN);
    stages.sort_by_key(|stage| std::cmp::Reverse((stage.started, stage.key)));
    let ink_of = |stage: &StageOutline| match (stage.has_failed, flagged.contains(&stage.key)) {
        (true, _) => Ink::Failed,
        (false, true) => Ink::Flagged,
        (false, false) => Ink::Main,
    };
    let mut legend = vec![(Ink::Flagged, "has a finding"), (Ink::Failed, "failed")];
    legend.retain(|(ink, _)| stages.iter().any(|stage| ink_of(stage) == *ink));
    let end = outline.duration.as_seconds();
    let svg = draw(
        (WIDE, 40 + 34 * stages.len() as u32),
        (end, stages.len() as f64),
        (Some(&as_time), None),
        |chart| {
            stages.iter().zip(0..).try_for_each(|(stage, row)| {
                let (from, row) = (stage.started.since(outline.started).as_seconds(), f64::from(row));
                let to = from + stage.wall.as_seconds().max(end / 400.0);
                fill(chart, [([(from, row + 0.12), (to, row + 0.44)], ink_of(stage))])?;
                let label = format!(
                    "Stage {}: {}, {} in {}",
                    stage.key.id,
                    shorten(&stage.label.replace('`', ""), 50),
                    stage.tasks.noun("task"),
                    stage.wall
                );
                let (x, side) =
                    if from > end / 2.0 { (to.min(end), HPos::Right) } else { (from, HPos::Left) };
                let style = TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
                chart.draw_series([Text::new(label, (x, row + 0.68), style)]).ok().map(drop)
            })
        },
    );
    let caption = match Count::of(stages.len()) {
        drawn if drawn < outline.stage_count => {
            format!("Stages: the flagged and the longest, {drawn} of {}", outline.stage_count)
        }
        _ => "Stages".to_owned(),
    };
    Figure { caption, legend, svg, is_wide: true }
}
