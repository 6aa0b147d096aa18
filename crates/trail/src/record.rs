//! A stored record, and the leaf that covers it.

use exhibit_store::{Row, Value};

use crate::entry::Request;
use crate::merkle::{Edge, Hash, leaf_hash, sha256};
use crate::{Details, Entry, Fault, Receipt};

/// In the order of [`Record::from_row`].
pub(crate) const COLUMNS: &str =
    "id, time, kind, source, provenance, source_date, complete, digest, request, details, details_hash, hashes";

/// A record as the database has it. Its words stay text, so that one from a later release still verifies.
#[derive(Clone, Debug)]
pub struct Record {
    pub id: i64,
    /// When it was recorded. Times are Unix milliseconds.
    pub time: i64,
    pub kind: String,
    pub source: String,
    pub provenance: String,
    pub source_date: Option<i64>,
    pub complete: Option<bool>,
    pub digest: Vec<u8>,
    pub(crate) request: Option<Vec<u8>>,
    pub(crate) details: Option<Vec<u8>>,
    pub(crate) details_hash: Option<Vec<u8>>,
    pub(crate) hashes: Vec<u8>,
}

impl Record {
    /// Makes `entry` the next record of the tree.
    pub(crate) fn append(tenant: &str, edge: &mut Edge, time: i64, entry: Entry, request: Option<Request>) -> Self {
        let mut record = Self {
            id: edge.size() + 1,
            time,
            kind: entry.kind.name().to_owned(),
            source: entry.source.to_owned(),
            provenance: entry.provenance.name().to_owned(),
            source_date: entry.source_date,
            complete: entry.complete,
            digest: entry.digest.to_vec(),
            request: request.map(Vec::from),
            details: Some(entry.details),
            details_hash: None,
            hashes: Vec::new(),
        };
        record.hashes = edge.push(record.leaf_hash(tenant));
        record
    }

    /// A value of the wrong type is damage, blamed on the record `expected` if the id itself is unreadable.
    pub(crate) fn from_row(row: &Row, expected: i64) -> Result<Self, Fault> {
        let id = row.get(0).map_err(|_| Fault::altered(expected))?;
        let read = || {
            Ok::<_, exhibit_store::Error>(Self {
                id,
                time: row.get(1)?,
                kind: row.get(2)?,
                source: row.get(3)?,
                provenance: row.get(4)?,
                source_date: row.get(5)?,
                complete: row.get(6)?,
                digest: row.get(7)?,
                request: row.get(8)?,
                details: row.get(9)?,
                details_hash: row.get(10)?,
                hashes: row.get(11)?,
            })
        };
        let well_formed = |record: &Self| record.details.is_some() != record.details_hash.is_some();
        read().ok().filter(well_formed).ok_or_else(|| Fault::altered(id))
    }

    /// The tenant, then [`COLUMNS`].
    pub(crate) fn values<'a>(&'a self, tenant: &'a str) -> [Value<'a>; 13] {
        [
            tenant.into(),
            self.id.into(),
            self.time.into(),
            (&self.kind).into(),
            (&self.source).into(),
            (&self.provenance).into(),
            self.source_date.into(),
            self.complete.into(),
            (&self.digest).into(),
            self.request.as_ref().into(),
            self.details.as_ref().into(),
            self.details_hash.as_ref().into(),
            (&self.hashes).into(),
        ]
    }

    /// Absent once retention has erased them.
    pub fn details(&self) -> Option<Details<'_>> {
        Details::parse(self.details.as_ref()?)
    }

    pub fn receipt(&self) -> Receipt {
        Receipt::new(self.id, self.hashes.get(..32).unwrap_or_default(), &self.digest)
    }

    /// The leaf: twelve lines, with `-` for an absent value.
    pub fn leaf(&self, tenant: &str) -> Vec<u8> {
        let mut leaf = Leaf(Vec::with_capacity(320));
        leaf.text("exhibit.trail.v1").text(tenant).number(Some(self.id)).number(Some(self.time));
        leaf.text(&self.kind).text(&self.source).text(&self.provenance).number(self.source_date);
        leaf.number(self.complete.map(i64::from)).hex(Some(&self.digest)).hex(self.request.as_deref());
        match &self.details {
            Some(details) => leaf.hex(Some(&sha256(details))),
            None => leaf.hex(self.details_hash.as_deref()),
        };
        leaf.0
    }

    pub(crate) fn leaf_hash(&self, tenant: &str) -> Hash {
        leaf_hash(&self.leaf(tenant))
    }
}

struct Leaf(Vec<u8>);

impl Leaf {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend(text.as_bytes());
        self.0.push(b'\n');
        self
    }

    fn number(&mut self, number: Option<i64>) -> &mut Self {
        let mut digits = itoa::Buffer::new();
        self.text(number.map_or("-", |number| digits.format(number)))
    }

    fn hex(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        let Some(bytes) = bytes else { return self.text("-") };
        let start = self.0.len();
        self.0.resize(start + 2 * bytes.len(), 0);
        hex::encode_to_slice(bytes, &mut self.0[start..]).expect("there are two digits for each byte");
        self.text("")
    }
}
