//! Takes advice about the server's flags out of a message, for a reader who can't follow it.

/// What joins such advice to the rest of its message.
const JOINTS: [&str; 5] = [", or ", ", so ", "; ", " or ", " in "];

/// Returns the message without the clause that names a flag, and without what follows that.
pub fn without_flags(message: &str) -> &str {
    let is_flag = |start: &usize| message[start + 3..].starts_with(char::is_lowercase);
    let flag = message.match_indices(" --").map(|(start, _)| start).find(is_flag);
    let Some(flag) = flag else { return message };
    let before = &message[..=flag];
    let last_ending = JOINTS.iter().filter_map(|joint| Some((before.rfind(joint)?, joint.len())));
    last_ending
        .max_by_key(|&(start, len)| (start + len, len))
        .map_or(message, |(start, _)| &message[..start])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_and_the_customers_own_remedy_stay() {
        for (kept, advice) in [
            (
                "10.0.0.1 is not a public address; use a public host",
                ", or start the server with --allow-net 10.0.0.1/32",
            ),
            ("the proxy can't be reached", ", so check --proxy"),
            ("the proxy refused the credentials", " in --proxy"),
            (
                "use one from a public authority, or trust it with tls.caCertificate",
                " or --ca-cert",
            ),
            ("use one, or the other", ""),
            ("must be in PEM, from a line -----BEGIN CERTIFICATE----- on", ""),
        ] {
            assert_eq!(without_flags(&format!("{kept}{advice}")), kept);
        }
    }
}
