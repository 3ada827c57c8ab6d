//! Ids in the shape of Svix's: a prefix, and 27 letters and digits. Its users may have sized their
//! columns for that.

use std::fmt::Debug;
use std::str::FromStr;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// Each of three groups has this many digits, which is enough for 53 bits.
const GROUP_LEN: u32 = 9;

/// Returns the id for a number. Ids sort as their numbers do.
pub fn from_number<T: FromStr<Err: Debug>>(prefix: &str, number: u128) -> T {
    let groups = [number >> 106, number >> 53, number].map(|group| group as u64 & ((1 << 53) - 1));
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
    use super::from_number;

    #[test]
    fn ids_have_27_digits_and_keep_their_order() {
        let numbers = [0, 61, 62, (1 << 53) - 1, 1 << 53, 1 << 106, u128::MAX - 1, u128::MAX];
        let ids = numbers.map(|number| from_number::<String>("msg_", number));
        assert!(ids.is_sorted_by(|one, next| one < next), "{ids:?}");
        assert!(ids.iter().all(|id| id.len() == 31));
    }
}
