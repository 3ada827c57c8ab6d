//! A source's secrets: the request that adds one, and how it is shown afterwards.

use crate::error::{Error, ForField, Result};
use crate::expose::expose;
use crate::input::Input;
use hookpost_core::ids::{Label, SecretId};
use hookpost_core::inbound::secret_warning;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{clock, new_id};
use hookpost_store::{SourceSecret, SourceSettings};
use hookpost_verify::{CredentialPart, Definition, Scheme, SecretError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_SECRETS: usize = 200;
/// A forged request's body is hashed once for each secret that could have signed it, so this limits
/// the work that such a request can cause.
const MAX_SECRETS_TRIED: usize = 10;

/// A secret to add to a source. A scheme accepts only the parts that it uses.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretFields {
    /// The secret that the sender signs its requests with. For `wechatpay`, `discord` and
    /// `sendgrid`, it is the sender's public key. For `basic`, it is `user:password`.
    #[serde(serialize_with = "expose")]
    pub secret: Secret,
    /// If set, the secret verifies only events of this type. Spell the type as the sender does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<Label>,
    /// For `feishu` and `meta`: the token that the URL verification request must contain.
    #[serde(serialize_with = "expose", skip_serializing_if = "Option::is_none")]
    pub verification_token: Option<Secret>,
    /// For `wecom` and `dingtalk`: the AES key of 43 characters. For `wechatpay`: the APIv3 key.
    #[serde(serialize_with = "expose", skip_serializing_if = "Option::is_none")]
    pub encryption_key: Option<Secret>,
    /// For `wecom` and `dingtalk`: the corp id, app key or suite id that messages are encrypted
    /// for, or `*` for any. A WeCom smart bot has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receiver_id: Option<Label>,
    /// For `wechatpay`: the id of the public key, or the serial number of the certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<Label>,
}

impl Input for SecretFields {
    const READ_ONLY: &[&str] = &["secretId", "createdAt", "warning"];
}

/// One of a source's secrets, masked.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceSecret)]
pub struct SecretView {
    /// The id of the source's secret.
    pub secret_id: SecretId,
    /// The secret, masked.
    pub secret: String,
    /// If set, the secret verifies only events of this type.
    pub event_type: Option<String>,
    /// The verification token, masked.
    pub verification_token: Option<String>,
    /// The encryption key, masked. It is left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encryption_key: Option<String>,
    /// The id that messages must be encrypted for. It is left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receiver_id: Option<String>,
    /// The id of the public key. It is left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// Why this is probably not the secret that the sender signs with. It is left out if the secret
    /// looks right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
}

impl SecretView {
    pub(super) fn new(scheme: &Definition, saved: &SourceSecret) -> Self {
        // The last line of every PEM block is the same, so the mask shows the end of its content.
        let pem_content =
            saved.secret.expose().split("-----").nth(2).filter(|_| scheme.has_public_key());
        let shown = match pem_content {
            Some(content) => Secret::new(content.trim()),
            // The end of `user:password` could be the whole password.
            None if scheme.named() == Some(Scheme::Basic) => Secret::new(""),
            None => saved.secret.clone(),
        };
        Self {
            secret_id: saved.id.clone(),
            secret: shown.masked(),
            event_type: saved.event_type.clone(),
            verification_token: saved.verification_token.as_ref().map(Secret::masked),
            encryption_key: saved.encryption_key.as_ref().map(Secret::masked),
            receiver_id: saved.receiver_id.clone(),
            key_id: saved.key_id.clone(),
            warning: secret_warning(scheme, &saved.secret),
            created_at: saved.created_at,
        }
    }
}

impl SecretFields {
    /// Returns a request for a secret that has no other parts.
    pub fn new(secret: Secret) -> Self {
        Self {
            secret,
            event_type: None,
            verification_token: None,
            encryption_key: None,
            receiver_id: None,
            key_id: None,
        }
    }

    /// Validates the secret, and adds it to a source's secrets.
    pub(super) fn add_to(
        self,
        SourceSettings { scheme, secrets, .. }: &mut SourceSettings,
    ) -> Result<()> {
        let new = self.trimmed(scheme)?;
        check_parts(scheme, &new)?;
        let candidates = secrets
            .iter()
            .filter(|other| !scheme.has_event_type_header() || other.event_type == new.event_type)
            .count();
        if secrets.len() >= MAX_SECRETS || candidates >= MAX_SECRETS_TRIED {
            let rule = format!(
                "exceeds the limit: a source can have {MAX_SECRETS_TRIED} secrets, or if its scheme has the event type in a header, {MAX_SECRETS_TRIED} for each eventType and {MAX_SECRETS} in total"
            );
            return Err(Error::invalid("secret", rule));
        }
        secrets.push(new);
        Ok(())
    }

    /// Like [`Self::add_to`], unless the source has the same secret already. Returns its id.
    pub(super) fn ensure_in(self, settings: &mut SourceSettings) -> Result<SecretId> {
        let new = self.clone().trimmed(&settings.scheme)?;
        let is_same = |saved: &&SourceSecret| {
            **saved
                == SourceSecret {
                    id: saved.id.clone(),
                    created_at: saved.created_at,
                    ..new.clone()
                }
        };
        if let Some(saved) = settings.secrets.iter().find(is_same) {
            return Ok(saved.id.clone());
        }
        self.add_to(settings)?;
        Ok(settings.secrets.last().expect("one has just been added").id.clone())
    }

    fn trimmed(self, scheme: &Definition) -> Result<SourceSecret> {
        let text = |label: Option<Label>| {
            label.map(|label| label.as_str().trim().to_owned()).filter(|text| !text.is_empty())
        };
        let secret = |part: CredentialPart, given: Option<Secret>| {
            given.map(|given| Secret::pasted(&given).for_field(part.name())).transpose()
        };
        let pasted = if scheme.has_public_key() { Secret::pasted_key } else { Secret::pasted };
        Ok(SourceSecret {
            id: new_id("sec"),
            secret: pasted(&self.secret).for_field("secret")?,
            event_type: text(self.event_type),
            verification_token: secret(CredentialPart::VerificationToken, self.verification_token)?,
            encryption_key: secret(CredentialPart::EncryptionKey, self.encryption_key)?,
            receiver_id: text(self.receiver_id),
            key_id: text(self.key_id),
            created_at: clock::now(),
        })
    }
}

fn check_parts(scheme: &Definition, new: &SourceSecret) -> Result<()> {
    let credential = new.credential();
    for (part, is_given) in [
        (CredentialPart::VerificationToken, new.verification_token.is_some()),
        (CredentialPart::EncryptionKey, new.encryption_key.is_some()),
        (CredentialPart::ReceiverId, new.receiver_id.is_some()),
        (CredentialPart::KeyId, new.key_id.is_some()),
    ] {
        if is_given && !scheme.credential_parts().iter().any(|(used, _)| *used == part) {
            let rule = format!("is not used by the {} scheme; leave it out", scheme.name());
            return Err(Error::invalid(part.name(), rule));
        }
        if is_given && credential.part(part).is_none() {
            return Err(Error::invalid(part.name(), "is empty; leave it out"));
        }
    }
    scheme.check_credential(&credential).map_err(|error| match error {
        SecretError::Missing(part) => Error::missing(part.name()),
        SecretError::Invalid(part, form) => {
            Error::invalid(part.name(), format_args!("must be {form}"))
        }
        SecretError::RestrictedBatch => {
            Error::invalid("eventType", "can't be used with a sender of batches; leave it out")
        }
        other => Error::invalid("secret", format_args!("is unusable: {other}")),
    })
}
