//! Maps the claims of a single sign-on provider to a role, tenants and apps.
//!
//! A rule is written as `CLAIM=VALUE -> ROLE TARGET...`, for example
//! `groups=support -> viewer default`. A target is a tenant's id or `tenant/app`, and either part
//! can be `{claim}`, which stands for each of that claim's values.

use crate::access::Role;
use crate::ids::{AppPath, TenantId};
use crate::text::Invalid;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;
use std::str::FromStr;

/// Limits the lookups that one token can cause.
const MAX_TARGETS: usize = 1000;
/// These claims are one string of words, and not a list.
const WORD_CLAIMS: [&str; 2] = ["scope", "scp"];

/// Gives a role to the users who have a claim with a certain value.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct SsoRule {
    claim: String,
    /// `*` matches every value.
    value: String,
    role: Role,
    targets: Vec<String>,
}

/// What the rules give one user. The tenants and apps need not exist.
#[derive(Debug, PartialEq, Eq)]
pub struct SsoAccess {
    /// The role of the first rule that matched.
    pub role: Role,
    /// The whole tenants.
    pub tenants: BTreeSet<TenantId>,
    /// The single apps.
    pub apps: BTreeSet<AppPath>,
}

impl FromStr for SsoRule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let form = || {
            Invalid::new(
                "must be CLAIM=VALUE -> ROLE TENANT..., such as 'groups=support -> viewer default'",
            )
        };
        let (condition, access) = text.rsplit_once("->").ok_or_else(form)?;
        let (claim, value) = condition.split_once('=').ok_or_else(form)?;
        let (claim, value) = (claim.trim(), value.trim());
        let mut words =
            access.split([' ', '\t', ',']).map(str::trim).filter(|word| !word.is_empty());
        let role =
            words.next().filter(|_| !claim.is_empty() && !value.is_empty()).ok_or_else(form)?;
        let role = role.parse().ok().filter(|role| !matches!(role, Role::Portal | Role::Publisher));
        let role = role.ok_or_else(|| {
            Invalid::new("must give the role viewer, integrator, developer or admin")
        })?;
        let targets: Vec<String> = words.map(String::from).collect();
        if targets.is_empty() != (role == Role::Admin) {
            return Err(Invalid::new(
                "must name tenants after any role but admin, which has them all",
            ));
        }
        let is_part = |part: &str| placeholder(part).is_some() || part.parse::<TenantId>().is_ok();
        match targets.iter().find(|target| !split(target).into_iter().flatten().all(is_part)) {
            Some(target) => Err(Invalid::new(format!(
                "has {target}, which is not TENANT, TENANT/APP or {{claim}}"
            ))),
            None => Ok(Self { claim: claim.into(), value: value.into(), role, targets }),
        }
    }
}

impl TryFrom<String> for SsoRule {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

fn placeholder(part: &str) -> Option<&str> {
    part.strip_prefix('{')?
        .strip_suffix('}')
        .filter(|name| !name.is_empty() && !name.contains(['{', '}']))
}

/// Returns a target's tenant and app. A claim's name can be a URL, whose slashes don't count.
fn split(target: &str) -> [Option<&str>; 2] {
    let start = if target.starts_with('{') { target.find('}').unwrap_or(0) } else { 0 };
    match target[start..].find('/') {
        Some(slash) => [Some(&target[..start + slash]), Some(&target[start + slash + 1..])],
        None => [Some(target), None],
    }
}

/// Returns a claim's values. A name with dots can also be a path into nested objects.
fn values(claims: &Value, name: &str) -> Vec<String> {
    // Many providers let a user enter any address.
    if name == "email" && claims["email_verified"] != true && claims["email_verified"] != "true" {
        return Vec::new();
    }
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    };
    match claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, key| value.get(key)))
    {
        Some(Value::Array(items)) => items.iter().filter_map(text).collect(),
        Some(Value::String(words)) if WORD_CLAIMS.contains(&name) => {
            words.split_whitespace().map(String::from).collect()
        }
        value => value.and_then(text).into_iter().collect(),
    }
}

impl SsoAccess {
    /// Applies the rules, or returns `None` if none matches. The first that matches decides the
    /// role, and each matching rule with that role adds its targets.
    pub fn of(rules: &[SsoRule], claims: &Value) -> Option<Self> {
        let is_match = |rule: &&SsoRule| {
            values(claims, &rule.claim)
                .iter()
                .any(|value| rule.value == "*" || *value == rule.value)
        };
        let role = rules.iter().find(is_match)?.role;
        let expand = |part: &str| {
            placeholder(part).map_or_else(|| vec![part.into()], |name| values(claims, name))
        };
        let (mut tenants, mut apps) = (BTreeSet::new(), BTreeSet::new());
        for target in
            rules.iter().filter(|it| it.role == role).filter(is_match).flat_map(|it| &it.targets)
        {
            let [tenant, app] = split(target).map(|part| part.map(expand));
            let named = tenant.iter().flatten().filter_map(|id| id.parse::<TenantId>().ok());
            let Some(app) = app else {
                tenants.extend(named.take(MAX_TARGETS));
                continue;
            };
            let paths = named.flat_map(|tenant| {
                app.iter().filter_map(move |id| {
                    Some(AppPath { tenant: tenant.clone(), app: id.parse().ok()? })
                })
            });
            apps.extend(paths.take(MAX_TARGETS));
        }
        apps.retain(|path| !tenants.contains(&path.tenant));
        Some(Self { role, tenants, apps })
    }
}

impl SsoRule {
    /// Returns whether the claims have every one that the rule reads.
    pub fn is_decided_by(&self, claims: &Value) -> bool {
        let parts = self.targets.iter().flat_map(|target| split(target)).flatten();
        let mut names = parts.filter_map(placeholder).chain([self.claim.as_str()]);
        names.all(|name| !values(claims, name).is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn access(claims: Value) -> Option<String> {
        let rules = [
            "email=boss@example.com -> admin",
            "groups=cn=Support Team,dc=example -> viewer default, staging",
            "realm.roles=support -> viewer eu",
            "scope=webhooks -> integrator {https://example.com/org}/{apps}",
            "team=* -> developer {team}",
        ];
        let SsoAccess { role, tenants, apps } =
            SsoAccess::of(&rules.map(|it| it.parse().unwrap()), &claims)?;
        let targets =
            tenants.iter().map(ToString::to_string).chain(apps.iter().map(ToString::to_string));
        Some(targets.fold(role.to_string(), |text, target| format!("{text} {target}")))
    }

    #[test]
    fn the_first_match_decides_the_role_and_others_of_that_role_add_tenants() {
        let support = json!({"groups": ["cn=Support Team,dc=example"], "realm": {"roles": ["support"]}, "team": "a"});
        assert_eq!(access(support).unwrap(), "viewer default eu staging");
        let partner = json!({"scope": "openid webhooks", "https://example.com/org": 7, "apps": ["a", "b/c", "*"]});
        assert_eq!(access(partner).unwrap(), "integrator 7/a");
        assert_eq!(
            access(json!({"scope": "webhooks", "https://example.com/org": "x"})).unwrap(),
            "integrator"
        );
        assert_eq!(access(json!({"groups": ["cn=Support"], "team": []})), None);
    }

    #[test]
    fn an_address_counts_only_if_it_is_verified() {
        assert_eq!(access(json!({"email": "boss@example.com"})), None);
        assert_eq!(
            access(json!({"email": "boss@example.com", "email_verified": true})).unwrap(),
            "admin"
        );
    }

    #[test]
    fn a_rule_that_could_be_misread_is_refused() {
        for rule in [
            "a=b",
            "a -> admin",
            "a= -> admin",
            "a=b -> admin x",
            "a=b -> viewer",
            "a=b -> portal x",
            "a=b -> viewer x/y/z",
            "a=b -> viewer t-{x}",
            "a=b -> viewer *",
        ] {
            assert!(rule.parse::<SsoRule>().is_err(), "{rule}");
        }
    }
}
