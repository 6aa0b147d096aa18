//! The shapes of the lines of a green log. What a job also prints when it passes does not explain its failure.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::reader::{Line, Reader};

const MAX_SHAPES: usize = 200_000;
const SHAPE_BYTES: usize = 160;

/// Hashes only, 2 MiB at most.
#[derive(Debug, Default)]
pub struct Baseline {
    shapes: HashSet<u32>,
}

impl Baseline {
    pub(crate) fn contains(&self, shape: u32) -> bool {
        self.shapes.contains(&shape)
    }

    fn add(&mut self, line: &Line) {
        if self.shapes.len() < MAX_SHAPES {
            self.shapes.insert(shape(line.text));
        }
    }
}

#[derive(Default)]
pub struct BaselineReader {
    reader: Reader,
    baseline: Baseline,
}

impl BaselineReader {
    /// Takes the next bytes of the green log. Returns false once the baseline is full.
    pub fn feed(&mut self, chunk: &[u8]) -> bool {
        self.reader.feed(chunk, |line| self.baseline.add(line));
        self.baseline.shapes.len() < MAX_SHAPES
    }

    pub fn finish(mut self) -> Baseline {
        self.reader.finish(|line| self.baseline.add(line));
        self.baseline
    }
}

/// A hash that ignores spaces, dots and the value of numbers, apart from zero: `0 failed` and `3 failed` differ.
pub(crate) fn shape(text: &[u8]) -> u32 {
    let length = text.len().min(SHAPE_BYTES);
    let mut padded = [0; SHAPE_BYTES + 2];
    padded[1..=length].copy_from_slice(&text[..length]);
    // Two passes without branches, of which the first runs on vector instructions. It writes 0 for a byte to drop.
    let mut mapped = [0; 256];
    let is_numeric = |b: u8| b.is_ascii_digit() | (b == b'.');
    for at in 0..length.next_multiple_of(32).min(SHAPE_BYTES) {
        let (before, b, after) = (padded[at], padded[at + 1], padded[at + 2]);
        let is_dropped = (b == b' ') | (b == b'.') | (b.is_ascii_digit() & is_numeric(before));
        let is_number = b.is_ascii_digit() & ((b != b'0') | is_numeric(after));
        mapped[at] = u8::from(!is_dropped).wrapping_neg() & if is_number { b'1' } else { b };
    }
    let (mut kept, mut count) = ([0; 256], 0_u8);
    for &b in &mapped[..length] {
        kept[usize::from(count)] = b;
        count += u8::from(b != 0);
    }
    xxh3_64(&kept[..count.into()]) as u32
}
