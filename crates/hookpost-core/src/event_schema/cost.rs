//! Computes the cost of applying each subschema to one value, not counting the value's items and
//! members. The budget can't interrupt this work, so it is limited before the schema is compiled.

use super::error::SchemaError;
use super::limits::{MAX_APPLICATIONS, MAX_CHAIN, ensure};

/// A subschema as it is compiled.
pub struct Subschema<'a> {
    /// The subschemas that it applies to the same value, as indexes into the list of all
    /// subschemas.
    pub applies: Vec<usize>,
    /// `unevaluatedProperties` and `unevaluatedItems` each go through `applies` once more.
    pub second_passes: usize,
    /// The reference by which it was first reached.
    pub reference: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Cost {
    /// The longest chain of subschemas that it starts.
    pub chain: usize,
    /// The number of subschemas that it applies, itself included, counted once for each path to
    /// them.
    pub reachable: usize,
    /// Like `reachable`, but including the second passes.
    pub applications: usize,
    /// The applications that a second pass through it makes.
    second_pass: usize,
}

const LEAF: Cost = Cost { chain: 1, reachable: 1, applications: 1, second_pass: 1 };

#[derive(Clone, Copy)]
enum Progress {
    Unseen,
    Open,
    Done(Cost),
}

/// Returns the cost of each subschema, or an error for the first that exceeds a limit.
pub fn costs(all: &[Subschema<'_>], max_chain: usize) -> Result<Vec<Cost>, SchemaError> {
    let mut progress = vec![Progress::Unseen; all.len()];
    (0..all.len()).map(|index| cost(all, index, max_chain, &mut progress)).collect()
}

fn cost(
    all: &[Subschema<'_>],
    index: usize,
    max_chain: usize,
    progress: &mut [Progress],
) -> Result<Cost, SchemaError> {
    let subschema = &all[index];
    let location = || subschema.reference.map(|to| format!(" at {to:.128}")).unwrap_or_default();
    match progress[index] {
        Progress::Unseen => progress[index] = Progress::Open,
        Progress::Done(cost) => return Ok(cost),
        Progress::Open => {
            let len = plain_cycle_len(all, index);
            ensure(len.is_some(), || {
                format!(
                    "has a $ref that leads back to itself{} without going into the data",
                    location()
                )
            })?;
            // The library stops when it meets a reference again, within two more times around the
            // cycle.
            let len = 2 * len.unwrap_or_default();
            return Ok(Cost {
                chain: len,
                reachable: len,
                applications: len,
                second_pass: len * len,
            });
        }
    }
    let mut sum = LEAF;
    for &applied in &subschema.applies {
        let inner = cost(all, applied, max_chain, progress)?;
        sum.chain = sum.chain.max(inner.chain + 1);
        sum.reachable = sum.reachable.saturating_add(inner.reachable);
        sum.applications = sum.applications.saturating_add(inner.applications);
        sum.second_pass =
            sum.second_pass.saturating_add(inner.applications).saturating_add(inner.second_pass);
    }
    if subschema.second_passes > 0 {
        sum.applications = sum.applications.saturating_add(sum.second_pass);
    }
    ensure(sum.chain <= max_chain, || {
        format!(
            "chains more than {max_chain} subschemas{} through $ref, allOf and the like without \
             going into the data",
            location()
        )
    })?;
    ensure(sum.applications <= MAX_APPLICATIONS, || {
        format!("applies subschemas to one value more than {MAX_APPLICATIONS} times{}", location())
    })?;
    progress[index] = Progress::Done(sum);
    Ok(sum)
}

/// Returns the length of a cycle that has no branches, as in `{"$ref":"#"}`. With branches, the
/// library would follow the cycle in every possible order.
fn plain_cycle_len(all: &[Subschema<'_>], start: usize) -> Option<usize> {
    let next = |&index: &usize| match all[index].applies[..] {
        [only] if all[index].second_passes == 0 => Some(only),
        _ => None,
    };
    let mut cycle = std::iter::successors(next(&start), next).take(MAX_CHAIN);
    cycle.position(|index| index == start).map(|steps| steps + 1)
}
