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

/// A hash that ignores spacing and the value of numbers, apart from whether they start with zero: `0 failed` and
/// `3 failed` differ.
pub(crate) fn shape(text: &[u8]) -> u32 {
    let mut kept = [0; SHAPE_BYTES];
    let (mut length, mut in_number) = (0, false);
    for &b in &text[..text.len().min(SHAPE_BYTES)] {
        let is_digit = b.is_ascii_digit();
        let continues_number = in_number & (is_digit | (b == b'.'));
        if continues_number & (b == b'.') {
            kept[length - 1] = b'1';
        }
        kept[length] = if is_digit & (b != b'0') { b'1' } else { b };
        length += usize::from(!continues_number & (b != b' '));
        in_number = is_digit | continues_number;
    }
    xxh3_64(&kept[..length]) as u32
}
