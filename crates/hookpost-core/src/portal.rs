//! How a tenant's portal looks, and which profiles it offers.

use crate::audit::changed_fields;
use crate::ids::{Label, ProfileName};
use crate::text::Invalid;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const MAX_LOGO_LEN: usize = 64 << 10;

/// The settings of a tenant's portal.
// Its JSON is also a storage format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortalSettings {
    /// The name of your product, which the portal shows in its header and its title.
    pub name: Option<Label>,
    /// The image in the portal's header.
    pub logo: Option<Logo>,
    /// The colour of its links and buttons.
    pub color: Option<Color>,
    /// The profile of a new endpoint, unless it or its app names another. `null` means `standard`.
    pub default_profile: Option<ProfileName>,
    /// The profiles that customers can see and choose. `null` means all of them.
    pub profiles: Option<Vec<ProfileName>>,
}

impl PortalSettings {
    /// Returns whether customers can choose this profile.
    pub fn offers(&self, profile: &str) -> bool {
        self.profiles.as_ref().is_none_or(|offered| offered.iter().any(|it| it.as_str() == profile))
    }

    /// Returns the JSON names of the settings that are different in `other`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        changed_fields([
            ("name", self.name != other.name),
            ("logo", self.logo != other.logo),
            ("color", self.color != other.color),
            ("defaultProfile", self.default_profile != other.default_profile),
            ("profiles", self.profiles != other.profiles),
        ])
    }
}

/// An image, as an `https:` URL or as a `data:image/` URL of up to 64 KiB.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Logo(String);

impl Logo {
    /// Returns the URL.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Logo {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_image = |url: &url::Url| match url.scheme() {
            "https" => url.password().is_none(),
            "data" => url.path().starts_with("image/") && url.path().contains(','),
            _ => false,
        };
        let url = Some(text).filter(|it| it.len() <= MAX_LOGO_LEN).and_then(|it| it.parse().ok());
        let rule = "must be an https: URL, or a data:image/ URL of at most 64 KiB";
        url.filter(is_image).map(|url| Self(url.into())).ok_or_else(|| Invalid::new(rule))
    }
}

impl fmt::Display for Logo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

json_string!(Logo, |schema| schema.max_length(Some(MAX_LOGO_LEN)));

/// A colour, written as `#rrggbb`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Color(u32);

impl FromStr for Color {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_hex =
            |digits: &&str| digits.len() == 6 && digits.bytes().all(|it| it.is_ascii_hexdigit());
        let digits = text.trim().strip_prefix('#').filter(is_hex);
        let number = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        number
            .map(Self)
            .ok_or_else(|| Invalid::new("must be # and six hexadecimal digits, such as #0a7d5a"))
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

json_string!(Color, |schema| schema.pattern(Some("^#[0-9a-fA-F]{6}$")));
