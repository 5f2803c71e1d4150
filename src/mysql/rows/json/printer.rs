//! Prints containers and strings.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use super::binary::{self, Stored};
use super::update::Node;
use super::{MAX_DEPTH, Style};
use crate::mysql::charset::Charset;
use crate::mysql::rows::Malformed;

/// No sound document prints longer than this many times its size. Escapes reach 6.
const MAX_GROWTH: usize = 8;

pub struct Printer<'a> {
    pub arena: &'a Bump,
    pub style: Style,
    text: Vec<'a, u8>,
    limit: usize,
}

impl<'a> Printer<'a> {
    pub fn new(input_size: usize, style: Style, arena: &'a Bump) -> Self {
        Self {
            arena,
            style,
            text: Vec::with_capacity_in(input_size + input_size / 4 + 16, arena),
            limit: input_size.saturating_mul(MAX_GROWTH),
        }
    }

    pub fn finish(self) -> &'a str {
        Charset::UTF8.decode(self.text.into_bump_slice(), self.arena)
    }

    pub fn stored(&mut self, value: Stored<'_>, depth: usize) -> Result<(), Malformed> {
        let Some(container) = value.container()? else {
            return self.scalar(value);
        };
        self.open(container.is_object, depth)?;
        for at in 0..container.count {
            let (key, value) = container.member(at)?;
            self.member(at, container.is_object.then_some(key))?;
            match value.kind {
                ..=binary::LARGE_ARRAY => self.stored(value, depth + 1)?,
                _ => self.scalar(value)?,
            }
        }
        self.close(container.is_object);
        Ok(())
    }

    pub fn node(&mut self, node: &Node<'_>, depth: usize) -> Result<(), Malformed> {
        let container = match node {
            Node::Stored(value) => return self.stored(*value, depth),
            Node::Opened(container) => container,
        };
        self.open(container.is_object, depth)?;
        for (at, (key, node)) in container.members.iter().enumerate() {
            self.member(at, container.is_object.then_some(key))?;
            self.node(node, depth + 1)?;
        }
        self.close(container.is_object);
        Ok(())
    }

    fn open(&mut self, is_object: bool, depth: usize) -> Result<(), Malformed> {
        self.text.push(if is_object { b'{' } else { b'[' });
        (depth < MAX_DEPTH)
            .then_some(())
            .ok_or(Malformed::JsonDepth)
    }

    #[inline(always)]
    fn member(&mut self, at: usize, key: Option<&[u8]>) -> Result<(), Malformed> {
        if self.text.len() > self.limit {
            return Err(Malformed::Json);
        }
        if at > 0 {
            self.put(b", ");
        }
        if let Some(key) = key {
            self.string(key);
            self.put(b": ");
        }
        Ok(())
    }

    fn close(&mut self, is_object: bool) {
        self.text.push(if is_object { b'}' } else { b']' });
    }

    #[inline]
    pub fn put(&mut self, bytes: impl AsRef<[u8]>) {
        self.text.extend_from_slice_copy(bytes.as_ref());
    }

    #[inline(always)]
    pub fn string(&mut self, bytes: &[u8]) {
        self.text.push(b'"');
        // With no early exit, the scan has no branch to mispredict.
        if bytes
            .iter()
            .fold(false, |any, byte| any | needs_escape(*byte))
        {
            self.escaped(bytes, needs_escape);
        } else {
            self.put(bytes);
        }
        self.text.push(b'"');
    }

    #[inline(never)]
    pub fn escaped(&mut self, mut bytes: &[u8], needs_escape: impl Fn(u8) -> bool) {
        while let Some(at) = bytes.iter().position(|byte| needs_escape(*byte)) {
            self.put(&bytes[..at]);
            self.escape(bytes[at]);
            bytes = &bytes[at + 1..];
        }
        self.put(bytes);
    }

    fn escape(&mut self, byte: u8) {
        let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
        match byte {
            b'"' | b'\\' => self.put([b'\\', byte]),
            0x08 => self.put(b"\\b"),
            0x0C => self.put(b"\\f"),
            b'\n' => self.put(b"\\n"),
            b'\r' => self.put(b"\\r"),
            b'\t' => self.put(b"\\t"),
            _ => self.put([b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
        }
    }
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}
