//! How likely each line is to be part of the explanation.
//!
//! A line's signal is discounted by its step's outcome, by repetition and by the green log. What is left spreads to
//! the lines around it and fades with the text in between. The end of a failed step spreads backwards in the same way.

use foldhash::HashMap;

use super::pool::{Entry, KEPT_BYTES, KEPT_LINES, Pool};
use super::steps::{Outcome, Role};
use crate::Baseline;
use crate::baseline::shape;

#[derive(Clone, Copy, Default)]
pub(super) struct Rank {
    /// The line's own signal after the discounts, from 0 to 1.
    pub strength: f32,
    /// The order in which lines are shown.
    pub score: f32,
    /// It follows several lines of the same shape.
    pub is_repeat: bool,
}

/// How far the lines of each step can explain the failure.
struct Relevance {
    any_failed: bool,
    any_hinted: bool,
}

impl Relevance {
    fn new(entries: &[Entry]) -> Self {
        Self {
            any_failed: entries.iter().any(|entry| entry.place.outcome == Outcome::Failed),
            any_hinted: entries.iter().any(|entry| entry.place.is_hinted),
        }
    }

    fn of(&self, entry: &Entry) -> f32 {
        match entry.place.outcome {
            Outcome::Passed | Outcome::Cleanup => 0.03,
            Outcome::Failed if entry.place.is_hinted || !self.any_hinted => 1.0,
            Outcome::Failed => 0.4,
            Outcome::Unknown if entry.place.is_hinted => 1.0,
            Outcome::Unknown if self.any_failed || self.any_hinted => 0.15,
            Outcome::Unknown => 1.0,
        }
    }
}

fn cost(entry: &Entry) -> f32 {
    let length = entry.len().min(200) as f32 + 10.0;
    if entry.signal.is_routine { length * 0.3 } else { length }
}

/// What is left after `cost` characters, if a third is left after about `reach`.
fn fade(cost: f32, reach: f32) -> f32 {
    reach / (reach + cost)
}

fn strengths(pool: &Pool, relevance: &Relevance, baseline: Option<&Baseline>) -> Vec<f32> {
    let mut cues = HashMap::<(u32, u16), f32>::default();
    for entry in pool.entries.iter().filter(|entry| entry.signal.weight > 0) {
        *cues.entry((entry.place.step, entry.signal.cue)).or_default() += 1.0;
    }
    let mut shapes = HashMap::<(u32, u32), f32>::default();
    let strength = |entry: &Entry| {
        if entry.signal.weight == 0 {
            return 0.0;
        }
        let shape = shape(pool.text(entry));
        let earlier = shapes.entry((entry.place.step, shape)).and_modify(|seen| *seen += 1.0).or_default();
        let commonness = cues[&(entry.place.step, entry.signal.cue)].powf(-0.1);
        let novelty = if baseline.is_some_and(|green| green.contains(shape)) { 0.1 } else { 1.0 };
        f32::from(entry.signal.weight) / 100.0 * relevance.of(entry) * fade(*earlier, 4.0) * commonness * novelty
    };
    pool.entries.iter().map(strength).collect()
}

pub(super) fn rank(pool: &Pool, baseline: Option<&Baseline>) -> Vec<Rank> {
    let entries = &pool.entries;
    let relevance = Relevance::new(entries);
    let strengths = strengths(pool, &relevance, baseline);
    let mut ranks: Vec<Rank> = strengths.into_iter().map(|strength| Rank { strength, ..Rank::default() }).collect();
    let mut start = 0;
    for step in entries.chunk_by(|a, b| a.place.step == b.place.step) {
        let is_last = entries[start + step.len()..].iter().all(|entry| entry.place.outcome == Outcome::Cleanup);
        let last = &step[step.len() - 1];
        let ends_failure = last.place.outcome == Outcome::Failed || last.place.is_hinted || is_last;
        let ending = relevance.of(last) * if ends_failure { 1.0 } else { 0.1 };
        spread(step, &mut ranks[start..start + step.len()], ending);
        start += step.len();
    }
    let (mut previous_shape, mut run) = (0, 0);
    for (entry, rank) in entries.iter().zip(&mut ranks).filter(|(entry, _)| entry.len() > 0) {
        let shape = shape(pool.text(entry));
        run = if shape == previous_shape { run + 1 } else { 0 };
        previous_shape = shape;
        rank.is_repeat = run >= 4;
        if rank.is_repeat {
            rank.score *= 0.3;
        }
        if entry.signal.is_routine {
            rank.score *= 0.2;
        } else if entry.place.role == Role::Output && baseline.is_some_and(|green| green.contains(shape)) {
            rank.score *= 0.5;
        }
    }
    ranks
}

/// Scores the lines of one step. `ending` is the strength of its end.
fn spread(step: &[Entry], ranks: &mut [Rank], ending: f32) {
    let (mut from_end, mut from_later, mut distance) = (ending * 0.8, 0.0_f32, 0.0);
    let mut next_number = step.last().map_or(0, |entry| entry.number + 1);
    for (entry, rank) in step.iter().zip(ranks.iter_mut()).rev() {
        if entry.number + 1 != next_number {
            (from_end, from_later) = (0.0, 0.0);
        }
        next_number = entry.number;
        let late = 0.3;
        rank.strength *= 1.0 - late + late * fade(distance, 10000.0);
        distance += cost(entry);
        from_later = rank.strength.max(from_later * fade(cost(entry), 500.0));
        from_end *= fade(cost(entry), 3000.0);
        rank.score = from_later;
        rank.score = rank.score.max(from_end);
        if matches!(entry.place.role, Role::Command | Role::Verdict) {
            rank.score = rank.score.max(ending * 0.9);
        }
    }
    let (mut from_earlier, mut previous_number) = (0.0_f32, 0);
    for (entry, rank) in step.iter().zip(ranks) {
        let carried = if entry.number == previous_number + 1 { from_earlier * fade(cost(entry), 1500.0) } else { 0.0 };
        (from_earlier, previous_number) = (rank.strength.max(carried), entry.number);
        rank.score = rank.score.max(from_earlier);
    }
}

/// Which lines of a full pool to hold on to: the latest ones, and the strongest signals with the lines around them.
pub(super) fn worth_keeping(pool: &Pool, baseline: Option<&Baseline>) -> Vec<bool> {
    let entries = &pool.entries;
    // The step that is still running may yet fail, so no outcome is held against it.
    let strengths = strengths(pool, &Relevance { any_failed: false, any_hinted: false }, baseline);
    let priority = |index: usize| match entries[index].place {
        place if place.role == Role::Verdict => 3.0,
        place if place.outcome == Outcome::Failed || place.is_hinted => 2.0 * strengths[index],
        _ => strengths[index],
    };
    let mut anchors: Vec<(f32, usize)> =
        (0..entries.len()).map(|index| (priority(index), index)).filter(|anchor| anchor.0 > 0.0).collect();
    let strongest_first = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if anchors.len() > KEPT_LINES {
        anchors.select_nth_unstable_by(KEPT_LINES, strongest_first);
        anchors.truncate(KEPT_LINES);
    }
    anchors.sort_unstable_by(strongest_first);

    let latest = entries.len().saturating_sub(200)..entries.len();
    let current_step = entries.last().map(|entry| entry.place.step);
    let command = entries.iter().position(|entry| Some(entry.place.step) == current_step);
    let around = anchors.iter().flat_map(|&(_, index)| index.saturating_sub(40)..entries.len().min(index + 60));
    let mut keep = vec![false; entries.len()];
    let (mut lines, mut bytes) = (0, 0);
    for index in latest.chain(command).chain(around) {
        if !std::mem::replace(&mut keep[index], true) {
            (lines, bytes) = (lines + 1, bytes + entries[index].len());
        }
        if lines >= KEPT_LINES || bytes >= KEPT_BYTES {
            break;
        }
    }
    keep
}
