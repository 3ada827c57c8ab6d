//! The error codes of the API.

/// Declares [`Code`] and [`MEANINGS`] from one list.
macro_rules! codes {
    ($($name:ident = $number:literal, $meaning:literal;)+) => {
        /// The six-digit code of an error. Its first three digits are the HTTP status. Clients
        /// match on these numbers, so they must never change.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Code {
            $(#[doc = $meaning] $name = $number),+
        }

        /// Every code with its description, for the OpenAPI document.
        pub const MEANINGS: &[(u32, &str)] = &[$(($number, $meaning)),+];
    };
}

codes! {
    InvalidValue = 400_001, "A value is not valid.";
    MalformedBody = 400_002, "The body is not a JSON object.";
    UnknownField = 400_003, "The request has an unknown field or filter.";
    MissingField = 400_004, "A required field is missing.";
    MissingTenant = 400_005, "The X-Open-Tenant-Id header is missing.";
    UrlNotHttps = 400_006, "The URL does not use HTTPS.";
    UrlNotResolved = 400_007, "The URL's host name does not resolve.";
    UrlNotPublic = 400_008, "The URL's address is not public, so SSRF protection blocks it.";
    MalformedInbound = 400_009, "A request to a source is signed, but its body is not what its scheme sends.";
    NoExample = 400_010, "The event type has no example to send.";
    MissingToken = 401_001, "The request has no access token.";
    BadToken = 401_002, "The access token is unknown or has expired.";
    BadLogin = 401_003, "The username or password is wrong.";
    BadSignature = 401_004, "A request to a source failed signature verification.";
    SsoFailed = 401_005, "Single sign-on failed.";
    WrongRole = 403_001, "The token's role does not have permission to do this.";
    OutOfScope = 403_002, "The token does not have access to this tenant or app.";
    InternalEndpoint = 403_003, "The endpoint is internal, so only an admin can do this.";
    ExceedsCreator = 403_004, "The new token would have more access or last longer than its creator.";
    WrongPassword = 403_005, "The current password is wrong.";
    NotALogin = 403_006, "This route needs the token of a signed-in user, not an API token.";
    NotHttps = 403_007, "A request to a source did not use HTTPS.";
    CrossSite = 403_008, "A console form was submitted from another site.";
    SecretNotReadable = 403_009, "The endpoint's secret was shown once, and can't be read back.";
    TypeNotAllowed = 403_010, "The event type is not among the app's allowedEventTypes.";
    ProfileNotOffered = 403_011, "The tenant does not offer this profile to its customers.";
    NoSsoAccess = 403_012, "The user's claims at the single sign-on provider give no access.";
    SharedType = 403_013, "The event type is shared, so only an admin can change it, in its own tenant.";
    ManagedBySso = 403_014, "The user's password and access come from the single sign-on provider.";
    NoRoute = 404_001, "The route was not found.";
    NoTenant = 404_002, "The tenant was not found.";
    NoApp = 404_003, "The app was not found.";
    NoEndpoint = 404_004, "The endpoint was not found.";
    NoSubscription = 404_005, "The subscription was not found.";
    NoEvent = 404_006, "The event was not found.";
    NoDelivery = 404_007, "The delivery was not found.";
    NoReplay = 404_008, "The replay was not found.";
    NoToken = 404_009, "The token was not found.";
    NoUser = 404_010, "The user was not found.";
    NoSource = 404_011, "The source was not found.";
    NoSourceSecret = 404_012, "The source's secret was not found.";
    NoEventType = 404_013, "The event type was not found in the catalog.";
    NoErasure = 404_014, "The erasure was not found.";
    NoRequest = 404_015, "The log doesn't have the request of this attempt.";
    WrongMethod = 405_001, "The route does not support this HTTP method.";
    SlowBody = 408_001, "The request body arrived too slowly.";
    Exists = 409_001, "An item with this id or name already exists.";
    EventIdTaken = 409_002, "The event id is already used by a different event.";
    EndpointNotActive = 409_003, "The endpoint is not active.";
    NotPending = 409_004, "The delivery is not pending.";
    EventNotMatched = 409_005, "The event does not match the endpoint's event types, sources, channels or filter.";
    ChangedElsewhere = 409_006, "Someone else changed the item in the meantime.";
    TooManyEndpoints = 409_007, "The app has as many endpoints as the server allows.";
    TooManyReplays = 409_008, "The app has too many running replays.";
    KeyReused = 409_009, "The Idempotency-Key was already used for a different request.";
    KeyUnfinished = 409_010, "An earlier request with this Idempotency-Key is in progress, or was interrupted.";
    EventErased = 409_011, "The event's body was erased, so it can't be read or sent again.";
    TooManySecrets = 409_012, "The endpoint has too many old secrets that still sign.";
    EventTooLarge = 413_001, "The event is too large.";
    BatchTooLarge = 413_002, "The batch is too large.";
    BatchTooLong = 413_003, "The batch has too many events, or would create too many deliveries.";
    RequestTooLarge = 413_004, "The request is too large.";
    InboundTooLarge = 413_005, "The request to a source is too large.";
    LargerThanQuota = 413_010, "The request alone would create more deliveries than the tenant's maxPendingDeliveries.";
    SchemaMismatch = 422_001, "The event does not match the schema of its event type.";
    TooManyLogins = 429_001, "There were too many failed logins.";
    RateQuota = 429_002, "The tenant is publishing faster than its publishRatePerSecond.";
    PendingQuota = 429_003, "The tenant has reached its maxPendingDeliveries.";
    Internal = 500_001, "An internal server error occurred.";
    Unavailable = 503_001, "The database is not available.";
    SourceHasNoSecret = 503_002, "The source has no secret yet.";
    Overloaded = 503_003, "The server is overloaded: it has reached one of its resource limits.";
    SchemaTimeout = 503_004, "Validating the event against its schema took too long.";
    SsoUnavailable = 503_005, "The single sign-on provider is not available.";
}
