//! Exact arithmetic on the digits of a literal.

/// No type holds more digits than a DOUBLE's 309 before the point.
const MAX_EXPONENT: i64 = 400;

/// The number in `text` rounded half away from zero to `scale` places, as a DECIMAL's cell.
pub fn rounded(text: &str, scale: u8) -> Option<String> {
    let text = text.trim_ascii();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let exponent =
        (exponent.parse::<i64>().ok()).filter(|it| it.unsigned_abs() <= MAX_EXPONENT as u64)?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).collect();
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let kept = whole.len() as i64 + exponent + i64::from(scale);
    let kept = usize::try_from(kept).ok();
    let mut carry = kept.and_then(|at| digits.get(at)) >= Some(&b'5');
    digits.resize(kept.unwrap_or(0), b'0');
    for digit in digits.iter_mut().rev() {
        if carry {
            carry = *digit == b'9';
            *digit = if carry { b'0' } else { *digit + 1 };
        }
    }
    let digits = format!("{}{}", u8::from(carry), str::from_utf8(&digits).ok()?);
    let digits = digits.trim_start_matches('0');
    let is_negative = text.starts_with('-') && !digits.is_empty();
    let sign = if is_negative { "-" } else { "" };
    let scale = usize::from(scale);
    let padded = "0".repeat((scale + 1).saturating_sub(digits.len())) + digits;
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    let point = if scale > 0 { "." } else { "" };
    Some(format!("{sign}{whole}{point}{fraction}"))
}

/// How the server prints a literal without an exponent: `007` as `7`, `.50` as `0.50`.
pub fn printed(number: &str) -> Option<String> {
    if number.contains(['e', 'E']) {
        return None;
    }
    let places = number.split_once('.').map_or(0, |(_, it)| it.len());
    rounded(number, u8::try_from(places).ok()?)
}

pub fn big_endian(bytes: &[u8]) -> Option<u64> {
    let append = |value: u64, byte: &u8| Some(value.checked_mul(256)? | u64::from(*byte));
    bytes.iter().try_fold(0, append)
}
