//! Compares JSON numbers exactly, without converting them to floating point.

use std::cmp::Ordering;

/// A JSON number with all its digits, normalized so that `100`, `1e2` and `100.0` are equal.
#[derive(Debug, PartialEq, Eq)]
pub struct Number {
    sign: Ordering,
    /// The value is `0.digits` times ten to this power.
    exponent: i128,
    /// The significant digits, without leading or trailing zeros.
    digits: String,
}

impl Number {
    /// Parses a valid JSON number. Returns `None` if its exponent doesn't fit in 64 bits.
    pub fn parse(json: &str) -> Option<Self> {
        let (sign, unsigned) =
            json.strip_prefix('-').map_or((Ordering::Greater, json), |rest| (Ordering::Less, rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self { sign: Ordering::Equal, exponent: 0, digits: String::new() });
        }
        let point = significant.len() as i128 - fraction.len() as i128;
        let exponent = point + i128::from(exponent.parse::<i64>().ok()?);
        Some(Self { sign, exponent, digits: significant.trim_end_matches('0').into() })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign.is_lt() { size.reverse() } else { size })
    }
}
