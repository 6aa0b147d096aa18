//! Reading a log in order, and holding each record against the tree.

use std::time::Instant;

use exhibit_store::args;

use crate::head::Head;
use crate::merkle::{self, Edge};
use crate::record::COLUMNS;
use crate::tally::{SEGMENT, Tallier};
use crate::{Error, Fault, FaultKind, Log, Record};

/// Each page is a read of its own, so a long scan holds no snapshot and little memory. It divides [`SEGMENT`].
const PAGE: i64 = 2048;

impl Log {
    /// The next records after id `after`, none beyond `size`. A missing or unreadable one ends them, as its fault.
    async fn page_or_fault(&self, after: i64, size: i64) -> Result<Vec<Result<Record, Fault>>, Error> {
        let select =
            format!("SELECT {COLUMNS} FROM trail_records WHERE tenant = $1 AND id > $2 AND id <= $3 ORDER BY id");
        let last = size.min(after + PAGE);
        let mut rows = self.store.all(&select, args![&self.tenant, after, last]).await?.into_iter();
        let record = |id| match rows.next().filter(|row| row.get::<i64>(0).is_ok_and(|found| found == id)) {
            Some(row) => Record::from_row(&row, id),
            None => Err(Fault::missing(id)),
        };
        Ok((after + 1..=last).map(record).collect())
    }

    /// The next records after id `after`, none beyond `size`. Empty at the end.
    pub(crate) async fn page(&self, after: i64, size: i64) -> Result<Vec<Record>, Error> {
        Ok(self.page_or_fault(after, size).await?.into_iter().collect::<Result<_, _>>()?)
    }

    /// Checks the records from the start of the segment of `from_id`. Returns the last id reached by the deadline.
    pub(crate) async fn scan(&self, head: &Head, from_id: i64, deadline: Option<Instant>) -> Result<i64, Error> {
        let size = head.edge.size();
        let mut edge = self.edge_at((from_id - 1) / SEGMENT * SEGMENT).await?;
        let (mut tallier, mut erasable) = (Tallier::default(), 0);
        while edge.size() < size {
            for record in self.page_or_fault(edge.size(), size).await? {
                let record = record?;
                check_hashes(&record, &edge.push(record.leaf_hash(&self.tenant)))?;
                if record.details.is_none() && (record.id > erasable || record.is_permanent()) {
                    erasable = self.check_erasure(&record).await?;
                }
                tallier.add(record.source, record.provenance, record.source_date);
            }
            if edge.size() % SEGMENT == 0 {
                self.check_tallies(edge.size() / SEGMENT - 1, std::mem::take(&mut tallier)).await?;
                if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    break;
                }
            }
        }
        if edge.size() == size {
            compare_edges(&edge, &head.edge)?;
        } else if !self.extends(&head.checkpoint, edge.size(), edge.root()).await? {
            return Err(Fault::new(FaultKind::RecordAltered, "The records do not lead to the signed root.").into());
        }
        Ok(edge.size())
    }

    /// Asks afresh each time, since retention may be running beside the scan.
    async fn check_erasure(&self, record: &Record) -> Result<i64, Error> {
        let erasable = self.erased_through().await?;
        if record.id > erasable || record.is_permanent() {
            let detail = format!("The details of record {} are gone, and no retention record allows it.", record.id);
            return Err(Fault::at(FaultKind::DetailsErased, record.id, detail).into());
        }
        Ok(erasable)
    }
}

fn check_hashes(record: &Record, computed: &[u8]) -> Result<(), Fault> {
    if record.hashes == computed {
        return Ok(());
    }
    // A leaf that holds below a subtree that does not: an earlier record may have been altered along with its hashes.
    let mut pairs = record.hashes.chunks(32).zip(computed.chunks(32));
    match pairs.position(|(stored, computed)| stored != computed) {
        Some(height) if height > 0 => Err(altered_within(record.id, height)),
        _ => Err(Fault::altered(record.id)),
    }
}

fn compare_edges(computed: &Edge, signed: &Edge) -> Result<(), Fault> {
    let pairs = computed.bytes().chunks(32).zip(signed.bytes().chunks(32));
    match pairs.zip(merkle::subtrees(&(0..signed.size()))).find(|((computed, signed), _)| computed != signed) {
        Some((_, (last, 0))) => Err(Fault::altered(last)),
        Some((_, (last, height))) => Err(altered_within(last, height)),
        None => Ok(()),
    }
}

fn altered_within(last: i64, height: usize) -> Fault {
    let first = last - (1 << height) + 1;
    Fault::at(FaultKind::RecordAltered, first, format!("One of records {first} to {last} is not as it was written."))
}
