//! An event type, as a request gives it and as a reply shows it.

use crate::error::{Error, Result};
use crate::input::{Input, patch_field, present, unless_null};
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::labels::NameSet;
use hookpost_core::time::Timestamp;
use hookpost_store::{EventTypeDefinition, EventTypeEntry, SvixTypeSettings};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// The definition of an event type to create or change.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeFields {
    /// The type's name. It is required in a `POST`. In other requests it is optional, and must
    /// match the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<EventType>,
    /// What the event means, for those who subscribe to it. It is required in a `POST` or a `PUT`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<Label>>,
    /// A JSON Schema that the `data` or `body` of published events must match. A `$ref` can refer
    /// only to parts of the same schema.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Option<Box<RawValue>>>,
    /// The `data` for test events of this type. It must match the schema.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Option<Box<RawValue>>>,
    /// If `false`, the schema only describes the events, and nothing is checked against it. The
    /// default is `true`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub enforce: Option<Option<bool>>,
    /// Whether subscribers should stop using the type. Its events are still accepted and sent.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<Option<bool>>,
    /// Whether the type is left out of the catalog that customers see.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Option<bool>>,
    /// Whether every other tenant inherits the type. Only an admin can set it, or change a shared
    /// type. A `PUT` that leaves it out keeps it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub shared: Option<Option<bool>>,
    /// A heading to list the type under.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub group: Option<Option<Label>>,
    /// What only Svix's API uses. It is not part of the JSON.
    #[serde(skip)]
    pub svix: SvixTypeFields,
}

/// The changes to an event type that only Svix's API makes. `None` keeps a value.
#[derive(Clone, Default)]
pub struct SvixTypeFields {
    /// Whether it is archived. An archived type is hidden.
    pub archived: Option<bool>,
    /// The features that a customer would need in order to see it. A type that has any is hidden.
    pub feature_flags: Option<NameSet>,
    /// An object with the schema of each version. It is set together with `schema`.
    pub schema_versions: Option<Box<RawValue>>,
}

impl Input for EventTypeFields {
    const READ_ONLY: &[&str] = &["schemaError", "inherited", "createdAt", "updatedAt"];
}

/// An event type in the tenant's catalog.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogEntry {
    /// The type's name.
    pub event_type: EventType,
    /// What the event means.
    pub description: Label,
    /// The JSON Schema that published events must match, exactly as it was saved.
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Box<RawValue>>,
    /// The `data` for test events of this type.
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Box<RawValue>>,
    /// Whether published events are checked against the schema.
    pub enforce: bool,
    /// Whether subscribers should stop using the type.
    pub deprecated: bool,
    /// Whether the type is left out of the catalog that customers see.
    pub hidden: bool,
    /// Whether every tenant has the type, unless it has its own of the same name.
    pub shared: bool,
    /// Whether it is another tenant's shared type, which can't be changed here.
    pub inherited: bool,
    /// The heading that the type is listed under.
    pub group: Option<Label>,
    /// What only Svix's API uses. It is not part of the JSON.
    #[serde(skip)]
    pub svix: SvixTypeSettings,
    /// Why the stored schema can't be used, in which case events are accepted without being
    /// checked. It is included only when you get a single event type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_error: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it was last changed.
    pub updated_at: Timestamp,
}

impl CatalogEntry {
    /// Describes an entry in the catalog of `reader`.
    pub(super) fn new(entry: EventTypeEntry, reader: TenantKey) -> Self {
        let EventTypeEntry { tenant, name, definition, created_at, updated_at } = entry;
        let EventTypeDefinition {
            description,
            schema,
            example,
            enforce,
            deprecated,
            hidden,
            shared,
            group,
            svix,
        } = definition;
        Self {
            event_type: name,
            description,
            schema,
            example,
            enforce,
            deprecated,
            hidden,
            shared,
            inherited: tenant != reader,
            group,
            svix,
            schema_error: None,
            created_at,
            updated_at,
        }
    }
}

impl EventTypeFields {
    /// Returns the definition that a `POST` or a `PUT` saves. It keeps what only Svix's API uses.
    pub(super) fn replacing(
        &self,
        stored: Option<&EventTypeDefinition>,
    ) -> Result<EventTypeDefinition> {
        let description =
            self.description.clone().flatten().ok_or_else(|| Error::missing("description"))?;
        let mut all = self.clone();
        all.schema.get_or_insert_default();
        let (schema, svix) =
            stored.map(|it| (it.schema.clone(), it.svix.clone())).unwrap_or_default();
        let shared = stored.is_some_and(|stored| stored.shared);
        all.patched(EventTypeDefinition {
            schema,
            shared,
            svix,
            ..EventTypeDefinition::new(description)
        })
    }

    /// Returns the definition that results from applying this request as a `PATCH`.
    pub(super) fn patched(
        self,
        mut definition: EventTypeDefinition,
    ) -> Result<EventTypeDefinition> {
        let EventTypeDefinition {
            description,
            schema,
            example,
            enforce,
            deprecated,
            hidden,
            shared,
            group,
            svix,
        } = &mut definition;
        let SvixTypeFields { archived, feature_flags, schema_versions } = self.svix;
        if let Some(given) = unless_null("description", self.description)? {
            *description = given;
        }
        let text = |json: &Option<Box<RawValue>>| json.as_ref().map(|json| json.get().to_owned());
        if schema_versions.is_some()
            || self.schema.as_ref().is_some_and(|new| text(new) != text(schema))
        {
            svix.schema_versions = schema_versions;
        }
        patch_field(schema, self.schema.map(Some));
        patch_field(example, self.example.map(Some));
        *enforce = self.enforce.map_or(*enforce, |given| given.unwrap_or(true));
        patch_field(deprecated, self.deprecated);
        patch_field(shared, self.shared);
        patch_field(group, self.group.map(Some));
        let is_restricted = |it: &SvixTypeSettings| it.archived || !it.feature_flags.is_empty();
        let was_restricted = is_restricted(svix);
        patch_field(&mut svix.archived, archived.map(Some));
        patch_field(&mut svix.feature_flags, feature_flags.map(Some));
        if is_restricted(svix) != was_restricted {
            *hidden = !was_restricted;
        }
        if is_restricted(svix) && self.hidden == Some(Some(false)) {
            let rule =
                "must stay true while the type is archived or has feature flags in Svix's API";
            return Err(Error::invalid("hidden", rule));
        }
        patch_field(hidden, self.hidden);
        *hidden |= is_restricted(svix);
        Ok(definition)
    }
}
