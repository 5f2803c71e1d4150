//! The hashes that PartitionRouting takes of Java's values.

use crate::cell::Cell;
use crate::record::java::{Unscaled, polynomial, string_hash};
use crate::record::{Node, Type, ValueError, logical};

/// The hash of a leaf's cells: `hashCode`, or Debezium's MurmurHash3.
pub fn hasher(
    node: &Node,
    murmur: bool,
) -> Option<impl Fn(Cell<'_>) -> Result<i32, ValueError> + use<>> {
    let (kind, _) = node.as_leaf()?;
    // Connect holds these as `java.util.Date`, which hashes its milliseconds.
    let unit = match node.schema.name.as_deref() {
        Some(logical::DATE) => Some(86_400_000),
        Some(logical::TIME) => Some(1),
        _ => (kind == Type::Int64).then_some(1),
    };
    Some(move |cell: Cell<'_>| {
        let fold = |bits: u64| (bits ^ bits >> 32) as i32;
        let integer = |number: i64| match unit {
            Some(unit) => fold(number.wrapping_mul(unit).cast_unsigned()),
            None => number as i32,
        };
        let code = match cell {
            Cell::Text(text) if murmur => return Ok(murmur3(text.as_bytes())),
            Cell::Text(text) => string_hash(text),
            Cell::Bool(value) => [1237, 1231][usize::from(value)],
            Cell::Int(number) => integer(number),
            Cell::UInt(number) => integer(number.cast_signed()),
            Cell::Float(number) => number.to_bits().cast_signed(),
            Cell::Double(number) => fold(number.to_bits()),
            Cell::Bytes(bytes) => polynomial(1, bytes.iter().rev().map(|b| b.cast_signed().into())),
            Cell::Decimal(plain) => big_decimal(plain)?,
            _ => return Err(ValueError::mismatch()),
        };
        Ok(if murmur {
            murmur3(&code.to_le_bytes())
        } else {
            code
        })
    })
}

fn big_decimal(plain: &str) -> Result<i32, ValueError> {
    let scale = plain.split_once('.').map_or(0, |(_, digits)| digits.len());
    let magnitude = Unscaled::parse(plain.trim_start_matches('-'))?;
    let words = magnitude.as_bytes().rchunks(4).rev();
    let words = words.map(|word| word.iter().fold(0, |sum, byte| sum << 8 | i32::from(*byte)));
    let sign = if plain.starts_with('-') { -1 } else { 1 };
    let unscaled = polynomial(0, words).wrapping_mul(sign);
    Ok(polynomial(unscaled, [scale as i32].into_iter()))
}

/// The upper half of the early 64-bit MurmurHash3 that Debezium has, with its seed.
fn murmur3(bytes: &[u8]) -> i32 {
    let mut state: [u64; 2] = [0x9368_e53c_2f6a_f274 ^ 9001, 0x586d_cd20_8f7c_d3fd ^ 9001];
    let mut factors: [u64; 2] = [0x87c3_7b91_1142_53d5, 0x4cf5_ad43_2745_937f];
    let step = |value: u64, factor, add| value.wrapping_mul(factor).wrapping_add(add);
    for block in bytes.chunks(16) {
        let mut words = [0u64; 2];
        for (at, byte) in block.iter().enumerate() {
            // The last, partial block is read as Java's signed bytes.
            let byte = match block.len() {
                16 => u64::from(*byte),
                _ => i64::from(byte.cast_signed()).cast_unsigned(),
            };
            words[at / 8] ^= byte << (at % 8 * 8);
        }
        let ([low, high], [first, second]) = (state, factors);
        let scramble = |word: u64, a, b| word.wrapping_mul(a).rotate_left(23).wrapping_mul(b);
        let low = (low ^ scramble(words[0], first, second)).wrapping_add(high);
        let high = (high.rotate_left(41) ^ scramble(words[1], second, first)).wrapping_add(low);
        state = [step(low, 3, 0x52dc_e729), step(high, 3, 0x3849_5ab5)];
        factors = [step(first, 5, 0x7b7d_159c), step(second, 5, 0x6bce_6396)];
    }
    let avalanche = |value: u64| {
        let multipliers = [0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53, 1];
        let round = |value: u64, factor| (value ^ value >> 33).wrapping_mul(factor);
        multipliers.into_iter().fold(value, round)
    };
    let high = state[1] ^ bytes.len() as u64;
    let low = state[0].wrapping_add(high);
    (avalanche(low).wrapping_add(avalanche(high.wrapping_add(low))) >> 32) as i32
}
