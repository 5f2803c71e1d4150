//! Reads the rows of an event, with no allocation outside the caller's arena.

use bumpalo::Bump;

use super::column::Reader;
use super::input::{Bitmap, Input};
use super::{Malformed, RowError, RowsEvent, RowsKind, TableMap, agreement, json};
use crate::catalog::Table;
use crate::cell::Cell;
use crate::mysql::charset::Charsets;

/// The option that says an after image has a bitmap of partly logged JSON columns.
const PARTIAL_JSON: u64 = 1;

/// The last microsecond of a TIMESTAMP, before and since MariaDB 11.5.
const FOR_EVER: [i64; 2] = [2_147_483_647_999_999, 4_294_967_295_999_999];

/// A row before and after its change. An image that the change does not have is empty. So is a
/// past version of a row, which MariaDB's system versioning logs like any other.
pub type Images<'a> = (&'a [Cell<'a>], &'a [Cell<'a>]);

/// Decodes the events of one table map.
#[derive(Debug)]
pub struct RowDecoder {
    readers: Vec<Reader>,
    names: Vec<String>,
    internal_columns: Vec<usize>,
    json_columns: Vec<usize>,
    json_style: json::Style,
    row_end: Option<usize>,
}

#[derive(Debug)]
pub struct Rows<'a> {
    decoder: &'a RowDecoder,
    kind: RowsKind,
    has_json_updates: bool,
    rest: Input<'a>,
}

impl RowDecoder {
    /// Fails unless `table` agrees with all that `map` says of it.
    pub fn new(table: &Table, map: &TableMap, charsets: &Charsets) -> Result<Self, RowError> {
        let logged = map.columns()?;
        check_count(table.columns.len(), logged.len())?;
        let readers: Vec<_> = (table.columns.iter().zip(&logged))
            .map(|(column, logged)| {
                agreement::reader(column, logged, charsets, map.dialect.mariadb)
            })
            .collect::<Result<_, _>>()?;
        let places = || 0..readers.len();
        Ok(Self {
            names: table
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            internal_columns: places().filter(|at| table.columns[*at].internal).collect(),
            json_columns: places()
                .filter(|at| matches!(readers[*at], Reader::Json))
                .collect(),
            json_style: json::Style::of_version(map.dialect.version),
            row_end: table.row_end(),
            readers,
        })
    }

    pub fn rows<'a>(&'a self, event: &'a RowsEvent<'_>) -> Result<Rows<'a>, RowError> {
        check_count(self.readers.len(), event.columns)?;
        if !event.has_every_column {
            return Err(RowError::PartialImage);
        }
        Ok(Rows {
            decoder: self,
            kind: event.kind(),
            has_json_updates: event.has_json_updates,
            rest: Input(&event.images),
        })
    }

    /// `json` is given the place and the bytes of each JSON value.
    fn image<'a>(
        &'a self,
        input: &mut Input<'a>,
        arena: &'a Bump,
        mut json: impl FnMut(usize, &'a [u8]) -> Result<&'a str, Malformed>,
    ) -> Result<&'a [Cell<'a>], RowError> {
        let nulls = input.bitmap(self.readers.len())?;
        let cells = arena.alloc_slice_fill_copy(self.readers.len(), Cell::Null);
        for (at, (reader, cell)) in self.readers.iter().zip(&mut *cells).enumerate() {
            if !nulls.get(at) {
                *cell = reader
                    .read(input, arena, |bytes| json(at, bytes))
                    .map_err(|problem| problem.in_column(&self.names[at]))?;
            }
        }
        if let Some(at) = self.row_end
            && matches!(cells[at], Cell::Timestamp(end) if !FOR_EVER.contains(&end))
        {
            return Ok(&[]);
        }
        for at in &self.internal_columns {
            cells[*at] = Cell::Null;
        }
        Ok(cells)
    }

    fn partial_update<'a>(
        &'a self,
        input: &mut Input<'a>,
        arena: &'a Bump,
    ) -> Result<Images<'a>, RowError> {
        let documents = arena.alloc_slice_fill_copy(self.readers.len(), None);
        let before = self.image(input, arena, |at, document| {
            documents[at] = Some(document);
            json::print(document, self.json_style, arena)
        })?;
        let partial = match input.packed()? {
            0 => Bitmap::default(),
            PARTIAL_JSON => input.bitmap(self.json_columns.len())?,
            _ => return Err(Malformed::UnknownType.into()),
        };
        let after = self.image(input, arena, |at, bytes| {
            if partial.get(self.json_columns.partition_point(|other| *other < at)) {
                json::print_updated(
                    documents[at].ok_or(Malformed::JsonUpdate)?,
                    bytes,
                    self.json_style,
                    arena,
                )
            } else {
                json::print(bytes, self.json_style, arena)
            }
        })?;
        Ok((before, after))
    }
}

/// A row of no columns would take no bytes, and so never end its event.
fn check_count(known: usize, logged: usize) -> Result<(), RowError> {
    if known == logged && known > 0 {
        return Ok(());
    }
    let difference = format!("it has {known} columns, but {logged} are logged");
    Err(RowError::Mismatch(difference))
}

impl<'a> Rows<'a> {
    /// The arena may be reset between rows. No row follows an error.
    pub fn next_row<'b>(&mut self, arena: &'b Bump) -> Result<Option<Images<'b>>, RowError>
    where
        'a: 'b,
    {
        let rest = std::mem::take(&mut self.rest).0;
        if rest.is_empty() {
            return Ok(None);
        }
        let mut input = Input(rest);
        let whole = |_, document| json::print(document, self.decoder.json_style, arena);
        let mut image = || self.decoder.image(&mut input, arena, whole);
        let images: Images<'b> = match self.kind {
            _ if self.has_json_updates => self.decoder.partial_update(&mut input, arena)?,
            RowsKind::Insert => (&[], image()?),
            RowsKind::Update => (image()?, image()?),
            RowsKind::Delete => (image()?, &[]),
        };
        self.rest = Input(&rest[rest.len() - input.0.len()..]);
        Ok(Some(images))
    }
}
