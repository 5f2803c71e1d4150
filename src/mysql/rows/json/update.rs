//! Applies the changes of a partial update. Only the containers on their paths are unpacked.

use bumpalo::Bump;
use bumpalo::collections::Vec;

use super::binary::Stored;
use super::path::{self, Step};
use crate::mysql::rows::Malformed;
use crate::mysql::rows::input::Input;

const REPLACE: u8 = 0;
const INSERT: u8 = 1;
const REMOVE: u8 = 2;

pub enum Node<'a> {
    Stored(Stored<'a>),
    Opened(Opened<'a>),
}

pub struct Opened<'a> {
    pub is_object: bool,
    /// An object's are ordered by the key's length, then its bytes.
    pub members: Vec<'a, (&'a [u8], Node<'a>)>,
}

/// A sound input of `size` bytes has fewer than `size` members, which bounds what is unpacked.
pub fn apply<'a>(
    root: &mut Node<'a>,
    changes: &'a [u8],
    size: usize,
    arena: &'a Bump,
) -> Result<(), Malformed> {
    let mut budget = size;
    let mut input = Input(changes);
    while !input.is_empty() {
        let operation = input.byte()?;
        let steps = path::parse(input.packed_bytes()?, arena);
        let (last, parents) = steps
            .and_then(<[_]>::split_last)
            .ok_or(Malformed::JsonUpdate)?;
        let mut parent = root.open(&mut budget, arena)?;
        for step in parents {
            let at = parent.find(*step)?.map_err(|_| Malformed::JsonUpdate)?;
            parent = parent.members[at].1.open(&mut budget, arena)?;
        }
        let mut value =
            || Ok::<_, Malformed>(Node::Stored(Stored::document(input.packed_bytes()?)));
        match (operation, parent.find(*last)?, *last) {
            (REPLACE, Ok(at), _) => parent.members[at].1 = value()?,
            (REMOVE, Ok(at), _) => drop(parent.members.remove(at)),
            (INSERT, Err(at), Step::Key(key)) => parent.members.insert(at, (key, value()?)),
            (INSERT, Ok(at) | Err(at), Step::Index(_) | Step::FromEnd(_)) => {
                parent.members.insert(at, (&[], value()?));
            }
            _ => return Err(Malformed::JsonUpdate),
        }
    }
    Ok(())
}

impl<'a> Node<'a> {
    fn open(&mut self, budget: &mut usize, arena: &'a Bump) -> Result<&mut Opened<'a>, Malformed> {
        if let Self::Stored(value) = self
            && let Some(container) = value.container()?
        {
            *budget = budget.checked_sub(container.count).ok_or(Malformed::Json)?;
            let mut members = Vec::with_capacity_in(container.count, arena);
            for at in 0..container.count {
                let (key, value) = container.member(at)?;
                members.push((key, Self::Stored(value)));
            }
            let is_object = container.is_object;
            *self = Self::Opened(Opened { is_object, members });
        }
        match self {
            Self::Opened(container) => Ok(container),
            Self::Stored(_) => Err(Malformed::JsonUpdate),
        }
    }
}

impl Opened<'_> {
    /// Like a binary search: where the member is, or else where it would go.
    fn find(&self, step: Step<'_>) -> Result<Result<usize, usize>, Malformed> {
        let count = self.members.len();
        Ok(match (step, self.is_object) {
            (Step::Key(key), true) => {
                (self.members).binary_search_by_key(&(key.len(), key), |(key, _)| (key.len(), key))
            }
            (Step::Index(at), false) if at < count => Ok(at),
            (Step::Index(_), false) => Err(count),
            (Step::FromEnd(back), false) if back < count => Ok(count - 1 - back),
            (Step::FromEnd(_), false) => Err(0),
            _ => return Err(Malformed::JsonUpdate),
        })
    }
}
