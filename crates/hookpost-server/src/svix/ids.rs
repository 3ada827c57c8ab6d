//! Ids in the shape of Svix's: a prefix, and 27 letters and digits. Its users may have sized their
//! columns for that.

use std::fmt::Debug;
use std::str::FromStr;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// Each of three groups has this many digits, which is enough for 53 bits.
const GROUP_LEN: u32 = 9;

/// Splits a number into the three groups of an id. The first has only 22 bits.
pub fn groups_of(number: u128) -> [u64; 3] {
    [number >> 106, number >> 53, number].map(|group| group as u64 & ((1 << 53) - 1))
}

/// Returns the id for a number. Ids sort as their numbers do.
pub fn from_number<T: FromStr<Err: Debug>>(prefix: &str, number: u128) -> T {
    from_groups(prefix, groups_of(number))
}

/// The inverse of [`from_groups`], for an id without its prefix.
pub fn parse_groups(digits: &str) -> Option<[u64; 3]> {
    let value = |digit: &u8| DIGITS.binary_search(digit).ok().map(|value| value as u64);
    let parse =
        |group: &[u8]| group.iter().try_fold(0, |sum, digit| Some(sum * 62 + value(digit)?));
    let ([first, second, third], []) = digits.as_bytes().as_chunks::<{ GROUP_LEN as usize }>()
    else {
        return None;
    };
    Some([parse(first)?, parse(second)?, parse(third)?])
}

pub fn from_groups<T: FromStr<Err: Debug>>(prefix: &str, groups: [u64; 3]) -> T {
    let digits = groups.into_iter().flat_map(|group| {
        (0..GROUP_LEN)
            .rev()
            .map(move |place| char::from(DIGITS[(group / 62u64.pow(place) % 62) as usize]))
    });
    String::from_iter(prefix.chars().chain(digits)).parse().expect("a prefix and digits make an id")
}

/// Returns a new id, which sorts by time.
pub fn generate<T: FromStr<Err: Debug>>(prefix: &str) -> T {
    from_number(prefix, uuid::Uuid::now_v7().as_u128())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_have_27_digits_and_keep_their_order() {
        let numbers = [0, 61, 62, (1 << 53) - 1, 1 << 53, 1 << 106, u128::MAX - 1, u128::MAX];
        let ids = numbers.map(|number| from_number::<String>("msg_", number));
        assert!(ids.is_sorted_by(|one, next| one < next), "{ids:?}");
        assert!(ids.iter().all(|id| id.len() == 31));
        assert_eq!(ids.map(|id| parse_groups(&id[4..])), numbers.map(|it| Some(groups_of(it))));
    }
}
