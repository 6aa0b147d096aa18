//! Finds the spans of given traces. The index says when a trace has spans; each block's tags say which blocks of that
//! time to read.

use std::ops::ControlFlow;

use exhibit_proto::{NANOS_PER_SECOND, Window};
use exhibit_telemetry::{Sink, Span, TraceId};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use sqlx::{Row, SqliteConnection};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Record, Selection, json_list,
    scan::{self, over_blocks},
};
use crate::Error;

const BLOCKS_A_STEP: usize = 16;

/// Four bytes of a trace id's hash. Two traces that share them cost a needless read and nothing else.
type Tag = [u8; 4];

fn hash(id: TraceId) -> u64 {
    xxh3_64(&id.0.to_le_bytes())
}

fn tag(id: TraceId) -> Tag {
    (hash(id) as u32).to_le_bytes()
}

/// 47 bits, which SQLite stores in six bytes.
fn index_key(id: TraceId) -> i64 {
    (hash(id) >> 17) as i64
}

pub(super) fn tags(ids: impl Iterator<Item = TraceId>) -> Vec<u8> {
    let mut tags: Vec<_> = ids.map(tag).collect();
    tags.sort_unstable();
    tags.dedup();
    tags.into_flattened()
}

/// The rows of `trace_times` for these records, as `(trace, second)`.
pub(super) fn index_entries<'a, R: Record>(records: impl Iterator<Item = &'a R>) -> Vec<(i64, i64)> {
    let entry = |record: &R| Some((index_key(record.trace()?), record.time() / NANOS_PER_SECOND));
    let mut entries: Vec<_> = records.filter(|_| R::INDEXED_BY_TRACE).filter_map(entry).collect();
    entries.sort_unstable();
    entries.dedup();
    entries
}

pub(crate) struct TraceSet(HashSet<TraceId>);

impl FromIterator<TraceId> for TraceSet {
    fn from_iter<I: IntoIterator<Item = TraceId>>(ids: I) -> Self {
        Self(ids.into_iter().collect())
    }
}

impl TraceSet {
    pub fn contains(&self, id: TraceId) -> bool {
        self.0.contains(&id)
    }

    pub(super) fn only_tag(&self) -> Option<Tag> {
        self.0.iter().next().filter(|_| self.0.len() == 1).copied().map(tag)
    }
}

/// A window that holds every span of these traces, and is empty if they have none. It takes one look for each trace
/// and generation; `None` if that would be more than `max_looks`.
pub(crate) async fn extent(
    db: &mut SqliteConnection,
    traces: &TraceSet,
    max_looks: usize,
) -> Result<Option<Window>, Error> {
    let generations: i64 = sqlx::query_scalar("SELECT count(*) FROM generations").fetch_one(&mut *db).await?;
    if traces.0.len() * generations as usize > max_looks {
        return Ok(None);
    }
    let (first, end): (i64, i64) = sqlx::query_as(
        "SELECT coalesce(min(second), 0), coalesce(max(second) + 1, 0) FROM json_each(?) AS wanted
         CROSS JOIN generations CROSS JOIN trace_times ON generation = generations.id AND trace = wanted.value",
    )
    .bind(json_list(traces.0.iter().copied().map(index_key)))
    .fetch_one(db)
    .await?;
    Ok(Some(Window { start: first * NANOS_PER_SECOND, end: end.saturating_mul(NANOS_PER_SECOND) }))
}

/// Gives the sink each trace's spans in `window` as soon as the last block that holds any has been read, so memory
/// follows the traces that overlap in time and not all of them.
pub(crate) async fn whole_traces(
    db: &mut SqliteConnection,
    traces: &TraceSet,
    window: Window,
    keys: Option<&[&str]>,
    sink: Sink<'_, Vec<Span>>,
) -> Result<ControlFlow<()>, Error> {
    let selection = Selection { window, traces: Some(traces), keys, ..Selection::ALL };
    let mut last_step: HashMap<Tag, usize> = traces.0.iter().map(|&id| (tag(id), 0)).collect();
    let mut blocks: Vec<i64> = Vec::new();
    let mut rows = scan::bound::<Span>(over_blocks!("id, traces", "ORDER BY max_time"), selection).fetch(&mut *db);
    while let Some(row) = rows.try_next().await? {
        let mut holds_one = false;
        for tag in row.try_get::<&[u8], _>(1)?.as_chunks().0 {
            if let Some(step) = last_step.get_mut(tag) {
                (*step, holds_one) = (blocks.len() / BLOCKS_A_STEP, true);
            }
        }
        if holds_one {
            blocks.push(row.try_get(0)?);
        }
    }
    drop(rows);

    let mut ending = vec![Vec::new(); blocks.len() / BLOCKS_A_STEP + 1];
    traces.0.iter().for_each(|&id| ending[last_step[&tag(id)]].push(id));
    let (mut open, mut spans) = (HashMap::<TraceId, Vec<Span>>::default(), Vec::<Span>::new());
    for (step, ended) in blocks.chunks(BLOCKS_A_STEP).zip(ending) {
        scan::read(db, json_list(step.iter().copied()), selection, &mut spans).await?;
        spans.drain(..).for_each(|span| open.entry(span.trace_id).or_default().push(span));
        if ended.iter().filter_map(|id| open.remove(id)).try_for_each(&mut *sink).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}
