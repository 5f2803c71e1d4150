//! The frame of a rows event, in each version that a supported server writes.

use std::borrow::Cow;

use super::input::Input;
use super::{Malformed, RowError, inflate_event};

const PARTIAL_UPDATE: u8 = 39;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowsKind {
    Insert,
    Update,
    Delete,
}

#[derive(Debug)]
pub struct RowsEvent<'a> {
    kind: RowsKind,
    pub(super) columns: usize,
    pub(super) has_every_column: bool,
    /// Whether after images may hold changes to JSON documents in place of the documents.
    pub(super) has_json_updates: bool,
    pub(super) images: Cow<'a, [u8]>,
}

pub fn is_rows_event(event_type: u8) -> bool {
    kind_of(event_type).is_some()
}

/// In each arm: version 1, version 2, and MariaDB's compressed forms of the two.
fn kind_of(event_type: u8) -> Option<RowsKind> {
    match event_type {
        23 | 30 | 166 | 169 => Some(RowsKind::Insert),
        24 | 31 | 167 | 170 | PARTIAL_UPDATE => Some(RowsKind::Update),
        25 | 32 | 168 | 171 => Some(RowsKind::Delete),
        _ => None,
    }
}

impl<'a> RowsEvent<'a> {
    /// `body` is the event without its header and checksum.
    pub fn parse(event_type: u8, body: &'a [u8]) -> Result<Self, RowError> {
        let kind = kind_of(event_type).ok_or(Malformed::UnknownType)?;
        let mut input = Input(body);
        let _table_id_and_flags = input.take(8)?;
        if matches!(event_type, 30..=PARTIAL_UPDATE | 169..) {
            // The length of version 2's extra data counts its own two bytes.
            let extra = usize::from(u16::from_le_bytes(input.array()?));
            input.take(extra.checked_sub(2).ok_or(Malformed::OutOfRange)?)?;
        }
        let columns = input.packed_length()?;
        let mut has_every_column = true;
        for _image in 0..1 + u8::from(kind == RowsKind::Update) {
            let present = input.bitmap(columns)?;
            has_every_column &= (0..columns).all(|column| present.get(column));
        }
        Ok(Self {
            kind,
            columns,
            has_every_column,
            has_json_updates: event_type == PARTIAL_UPDATE,
            images: match event_type {
                166.. => Cow::Owned(inflate_event(input.0)?),
                _ => Cow::Borrowed(input.0),
            },
        })
    }

    pub fn kind(&self) -> RowsKind {
        self.kind
    }
}
