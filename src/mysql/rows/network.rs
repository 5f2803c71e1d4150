//! MariaDB's UUID, INET4 and INET6, as it prints them.

use std::fmt::{self, Write};
use std::net::Ipv4Addr;

use bumpalo::Bump;
use bumpalo::collections::String;

use super::Malformed;

#[derive(Clone, Copy, Debug)]
pub enum Address {
    Uuid,
    Inet4,
    Inet6,
}

impl Address {
    pub fn width(self) -> u32 {
        match self {
            Self::Inet4 => 4,
            Self::Uuid | Self::Inet6 => 16,
        }
    }

    /// `stored` lacks its trailing zeros.
    pub fn print<'a>(self, stored: &[u8], arena: &'a Bump) -> Result<&'a str, Malformed> {
        let mut bytes = [0; 16];
        let front = bytes.get_mut(..stored.len()).ok_or(Malformed::OutOfRange)?;
        front.copy_from_slice(stored);
        let bits = u128::from_be_bytes(bytes);
        let mut text = String::with_capacity_in(39, arena);
        let written = match self {
            Self::Uuid => write!(text, "{}", uuid::Uuid::from_u128(bits)),
            Self::Inet4 => write!(text, "{}", Ipv4Addr::from_bits((bits >> 96) as u32)),
            Self::Inet6 => inet6(&mut text, bits),
        };
        written.map_err(|_| Malformed::OutOfRange)?;
        Ok(text.into_bump_str())
    }
}

/// Unlike RFC 5952, MariaDB shortens even a single zero group, and prints `::1.2.3.4`.
fn inet6(text: &mut impl Write, bits: u128) -> fmt::Result {
    let last = Ipv4Addr::from_bits(bits as u32);
    match bits >> 32 {
        0 if bits > 0xFFFF => return write!(text, "::{last}"),
        0xFFFF => return write!(text, "::ffff:{last}"),
        _ => {}
    }
    let groups = std::net::Ipv6Addr::from_bits(bits).segments();
    let zeros_from = |at: usize| groups[at..].iter().take_while(|group| **group == 0).count();
    let first_longest = (0..8).rev().max_by_key(|at| zeros_from(*at)).unwrap_or(0);
    let gap = first_longest..first_longest + zeros_from(first_longest);
    for (at, group) in groups.iter().enumerate() {
        if !gap.contains(&at) {
            let separator = if at == 0 || at == gap.end { "" } else { ":" };
            write!(text, "{separator}{group:x}")?;
        } else if at == gap.start {
            text.write_str("::")?;
        }
    }
    Ok(())
}
