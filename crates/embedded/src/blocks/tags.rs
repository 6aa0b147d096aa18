//! Tags tell, without reading a block, which traces it holds and which services its spans call.

use exhibit_telemetry::TraceId;
use xxhash_rust::xxh3::xxh3_64;

use super::Record;

/// Four bytes of a hash. Two things that share them cost a needless read and nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tag(u32);

pub(crate) type Tags = foldhash::HashSet<Tag>;

impl Tag {
    pub fn of_trace(id: TraceId) -> Self {
        Self(xxh3_64(&id.0.to_le_bytes()) as u32)
    }

    pub fn of_callee(service: &str) -> Self {
        Self(xxh3_64(service.as_bytes()) as u32)
    }

    pub(super) fn bytes(self) -> [u8; 4] {
        self.0.to_le_bytes()
    }
}

pub(super) fn of<R: Record>(records: &[&R]) -> Vec<u8> {
    let traces = records.iter().filter_map(|record| record.trace()).map(Tag::of_trace);
    let mut tags: Vec<_> =
        records.iter().filter_map(|record| record.callee()).map(Tag::of_callee).chain(traces).collect();
    tags.sort_unstable();
    tags.dedup();
    tags.into_iter().flat_map(Tag::bytes).collect()
}

pub(super) fn read(stored: &[u8]) -> impl Iterator<Item = Tag> {
    stored.as_chunks().0.iter().map(|&bytes| Tag(u32::from_le_bytes(bytes)))
}
