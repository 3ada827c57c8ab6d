macro_rules! codes {
    ($($name:ident = $number:literal, $meaning:literal;)+) => {
        /// The first three digits are the HTTP status. Clients match on these, so they never change.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Code {
            $(#[doc = $meaning] $name = $number),+
        }

        pub const MEANINGS: &[(u32, &str)] = &[$(($number, $meaning)),+];
    };
}

codes! {
    InvalidValue = 400_001, "A value is not valid.";
    MalformedBody = 400_002, "The body is not a JSON object.";
    UnknownField = 400_003, "A field or filter is unknown.";
    MissingField = 400_004, "A required field is missing.";
    MissingTenant = 400_005, "The tenant header is missing.";
    UrlNotHttps = 400_006, "The URL is not HTTPS.";
    UrlNotResolved = 400_007, "The URL's host doesn't resolve.";
    UrlNotPublic = 400_008, "The URL's address is not public.";
    MissingToken = 401_001, "There is no token.";
    BadToken = 401_002, "The token is unknown or has expired.";
    BadLogin = 401_003, "The user name or the password is wrong.";
    BadSignature = 401_004, "An inbound request failed its check.";
    WrongRole = 403_001, "The token's role may not do this.";
    OutOfReach = 403_002, "The token is for another tenant or app.";
    InternalEndpoint = 403_003, "The endpoint is internal, so only an admin may do this.";
    ExceedsMaker = 403_004, "The new token would exceed its maker.";
    WrongPassword = 403_005, "The current password is wrong.";
    NotALogin = 403_006, "The token is not a login's.";
    NotHttps = 403_007, "An inbound request didn't come over HTTPS.";
    CrossSite = 403_008, "A form of the console was sent from another site.";
    NoRoute = 404_001, "There is no such route.";
    NoTenant = 404_002, "There is no such tenant.";
    NoApp = 404_003, "There is no such app.";
    NoEndpoint = 404_004, "There is no such endpoint.";
    NoSubscription = 404_005, "There is no such subscription.";
    NoEvent = 404_006, "There is no such event.";
    NoDelivery = 404_007, "There is no such delivery.";
    NoReplay = 404_008, "There is no such replay.";
    NoToken = 404_009, "There is no such token.";
    NoUser = 404_010, "There is no such user.";
    NoSource = 404_011, "There is no such source.";
    NoSourceSecret = 404_012, "The source has no such secret.";
    NoEventType = 404_013, "The catalog has no such event type.";
    WrongMethod = 405_001, "The route doesn't take this method.";
    SlowBody = 408_001, "The body arrived too slowly.";
    Exists = 409_001, "It exists already.";
    EventIdTaken = 409_002, "The event id belongs to a different event.";
    EndpointNotActive = 409_003, "The endpoint is not active.";
    NotPending = 409_004, "The delivery is not pending.";
    TypeNotWanted = 409_005, "The endpoint doesn't want this event, by its type or its filter.";
    ChangedElsewhere = 409_006, "It was changed elsewhere in the meantime.";
    EventTooLarge = 413_001, "The event is too large.";
    BatchTooLarge = 413_002, "The batch has too many bytes.";
    BatchTooLong = 413_003, "The batch has too many events.";
    RequestTooLarge = 413_004, "The request is too large.";
    InboundTooLarge = 413_005, "The inbound request is too large.";
    SchemaMismatch = 422_001, "The event doesn't match its type's schema.";
    TooManyLogins = 429_001, "There were too many wrong passwords.";
    Internal = 500_001, "The server has a fault of its own.";
    Unavailable = 503_001, "The database is not available.";
    SourceHasNoSecret = 503_002, "The source has no secret yet.";
    Overloaded = 503_003, "The server is at one of its bounds.";
}
