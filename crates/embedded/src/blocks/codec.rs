//! The bytes of a block, before LZ4:
//!
//! ```text
//! block    = size text, count length*, count resource*, record*      each distinct string stands once, in text
//! resource = service attributes                                      a string is its place in that table
//! record   = time:8 trace:16 rank:1 resource size rest               size lets a scan skip the rest
//! ```
//!
//! Numbers without a width are protobuf varints.

use std::sync::Arc;

use exhibit_proto::Window;
use exhibit_telemetry::{Attributes, Environment, Resource, SpanId, TraceId, same_key};
use foldhash::HashMap;
use prost::encoding::{decode_varint, encode_varint};

use super::{Record, Tag, Tags};
use crate::Error;

/// The records and attributes that a reader is after.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub window: Window,
    pub service: Option<&'a str>,
    pub environment: Option<Environment<'a>>,
    pub min_rank: u8,
    pub traces: Option<&'a Tags>,
    /// Only blocks that have this tag.
    pub tagged: Option<Tag>,
    /// `None` for all attributes, with events and status messages.
    pub keys: Option<&'a [&'a str]>,
}

impl Selection<'_> {
    pub const ALL: Self = Self {
        window: Window::ALL,
        service: None,
        environment: None,
        min_rank: 0,
        traces: None,
        tagged: None,
        keys: None,
    };
}

/// What every record has.
pub(crate) struct Head {
    pub time: i64,
    pub trace: Option<TraceId>,
    pub rank: u8,
    pub resource: Arc<Resource>,
}

#[derive(Default)]
pub(crate) struct Writer<'a> {
    out: Vec<u8>,
    strings: Vec<&'a str>,
    places: HashMap<&'a str, u64>,
}

impl<'a> Writer<'a> {
    pub fn number(&mut self, number: u64) {
        encode_varint(number, &mut self.out);
    }

    pub fn id(&mut self, id: Option<SpanId>) {
        self.out.extend(id.map_or(0, |id| id.0).to_le_bytes());
    }

    pub fn text(&mut self, text: &'a str) {
        let place = *self.places.entry(text).or_insert_with(|| {
            self.strings.push(text);
            self.strings.len() as u64 - 1
        });
        self.number(place);
    }

    pub fn attributes(&mut self, attributes: &'a Attributes) {
        self.number(attributes.len() as u64);
        for (key, value) in attributes.iter() {
            self.text(key);
            self.text(value);
        }
    }
}

pub(super) fn encode<R: Record>(records: &[&R]) -> Vec<u8> {
    let (mut writer, mut body) = (Writer::default(), Vec::new());
    let mut resources: Vec<&Resource> = Vec::new();
    let (mut by_address, mut by_value) = (HashMap::default(), HashMap::default());
    for record in records {
        let resource = record.resource();
        let place = *by_address.entry(Arc::as_ptr(resource)).or_insert_with(|| {
            *by_value.entry(resource).or_insert_with(|| {
                resources.push(resource);
                resources.len() as u64 - 1
            })
        });
        record.write(&mut writer);
        body.extend(record.time().to_le_bytes());
        body.extend(record.trace().map_or(0, |id| id.0).to_le_bytes());
        body.push(record.rank());
        encode_varint(place, &mut body);
        encode_varint(writer.out.len() as u64, &mut body);
        body.append(&mut writer.out);
    }
    writer.number(resources.len() as u64);
    for resource in resources {
        writer.text(&resource.service);
        writer.attributes(&resource.attributes);
    }

    let text_bytes: usize = writer.strings.iter().map(|text| text.len()).sum();
    let mut block = Vec::with_capacity(text_bytes + 2 * writer.strings.len() + writer.out.len() + body.len() + 16);
    encode_varint(text_bytes as u64, &mut block);
    writer.strings.iter().for_each(|text| block.extend_from_slice(text.as_bytes()));
    encode_varint(writer.strings.len() as u64, &mut block);
    writer.strings.iter().for_each(|text| encode_varint(text.len() as u64, &mut block));
    block.append(&mut writer.out);
    block.append(&mut body);
    block
}

/// Each method gives `None` if the block is damaged.
pub(crate) struct Reader<'a> {
    input: &'a [u8],
    strings: Vec<&'a str>,
    keys: Option<&'a [&'a str]>,
    /// Whether each string is one of `keys`, once that has been asked.
    wanted: Vec<Option<bool>>,
    pairs: Vec<(&'a str, &'a str)>,
}

impl<'a> Reader<'a> {
    fn new(input: &'a [u8]) -> Option<Self> {
        let mut reader = Self { input, strings: Vec::new(), keys: None, wanted: Vec::new(), pairs: Vec::new() };
        let mut text = str::from_utf8(reader.sized()?).ok()?;
        let count = reader.number()? as usize;
        reader.strings.reserve(count.min(input.len()));
        for _ in 0..count {
            let (string, rest) = text.split_at_checked(reader.number()? as usize)?;
            reader.strings.push(string);
            text = rest;
        }
        Some(reader)
    }

    pub fn wants_all(&self) -> bool {
        self.keys.is_none()
    }

    pub fn number(&mut self) -> Option<u64> {
        decode_varint(&mut self.input).ok()
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.input.split_off(..N)?.try_into().ok()
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let size = self.number()? as usize;
        self.input.split_off(..size)
    }

    pub fn id(&mut self) -> Option<Option<SpanId>> {
        let id = u64::from_le_bytes(self.fixed()?);
        Some((id != 0).then_some(SpanId(id)))
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let place = self.number()? as usize;
        self.strings.get(place).copied()
    }

    pub fn attributes(&mut self) -> Option<Attributes> {
        self.pairs.clear();
        for _ in 0..self.number()? {
            let (place, value) = (self.number()? as usize, self.text()?);
            let key = *self.strings.get(place)?;
            let is_one_of = |keys: &[&str]| keys.iter().any(|wanted| same_key(wanted, key));
            if self.keys.is_none_or(|keys| *self.wanted[place].get_or_insert_with(|| is_one_of(keys))) {
                self.pairs.push((key, value));
            }
        }
        let bytes = self.pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
        let mut attributes = Attributes::with_capacity(self.pairs.len(), bytes);
        self.pairs.iter().for_each(|(key, value)| attributes.push(key, value));
        Some(attributes)
    }
}

/// Appends the selected records of a stored block, oldest first.
pub(super) fn decode<R: Record>(stored: &[u8], selection: Selection, records: &mut Vec<R>) -> Result<(), Error> {
    let block = lz4_flex::block::decompress_size_prepended(stored).map_err(|_| Error::Corrupt)?;
    read(&block, selection, records).ok_or(Error::Corrupt)
}

fn read<'a, R: Record>(block: &'a [u8], selection: Selection<'a>, records: &mut Vec<R>) -> Option<()> {
    let mut reader = Reader::new(block)?;
    let mut resources = Vec::new();
    for _ in 0..reader.number()? {
        let resource = Resource { service: reader.text()?.to_owned(), attributes: reader.attributes()? };
        let admitted = selection.environment.is_none_or(|environment| environment.admits(&resource));
        resources.push(admitted.then(|| Arc::new(resource)));
    }
    reader.keys = selection.keys;
    reader.wanted = vec![None; selection.keys.map_or(0, |_| reader.strings.len())];
    while !reader.input.is_empty() {
        let time = i64::from_le_bytes(reader.fixed()?);
        let trace = Some(TraceId(u128::from_le_bytes(reader.fixed()?))).filter(|id| id.0 != 0);
        let [rank] = reader.fixed()?;
        let (resource, rest) = (resources.get(reader.number()? as usize)?, reader.sized()?);
        if let Some(resource) = resource
            && selection.window.contains(time)
            && rank >= selection.min_rank
            && selection.traces.is_none_or(|traces| trace.is_some_and(|id| traces.contains(&Tag::of_trace(id))))
        {
            let next = std::mem::replace(&mut reader.input, rest);
            records.push(R::read(Head { time, trace, rank, resource: Arc::clone(resource) }, &mut reader)?);
            reader.input = next;
        }
    }
    Some(())
}
