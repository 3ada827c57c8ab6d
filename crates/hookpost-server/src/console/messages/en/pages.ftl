## Navigation

language-name = English
skip-to-content = Skip to content
switch-theme = Switch between the light and dark themes
offline = The server is not responding. Check your network connection.
loading = Loading…
page-is-stale = This page is not up to date. It was last updated at
request-failed = The server could not answer. Try again in a moment.
session-ended = Your session has ended.
    .help = Nothing was sent, and what you have entered is still on this page. Sign in again in a new tab, then come back and repeat the action.
link-ended = This link has expired or has been revoked.
    .help = Nothing was sent, and what you have entered is still on this page. Copy what you need, and then open this page again from the site that gave you the link.
sign-in-again = Sign in again
tenant = Tenant
manage-tenants = Manage tenants
search = Search
search-anything = Search by event, resource, delivery or app ID
search-in-app = Search by event, resource or delivery ID
nav-main = Main
nav-overview = Overview
nav-deliveries = Deliveries
nav-attempts = Attempts
nav-events = Events
nav-backlog = Backlog
    .help = The pending deliveries of each endpoint, and why they are waiting.
nav-apps = Apps
    .help = You publish events to an app, and they are delivered to its endpoints. Most companies create one app for each customer.
nav-event-types = Event types
    .help = The types of event that endpoints can subscribe to, with their schemas and examples.
nav-tokens = Tokens
nav-portal = Portal
    .help = How the portal looks to this tenant's customers, and which profiles they can choose.
nav-erasures = Erasures
    .help = An erasure removes the content of events, such as a person's data, and keeps the rest of the log.
nav-audit-log = Audit log
    .help = Who did what, when, and from where. It names the fields that changed, and never their values.
nav-administration = Administration
nav-tenants = Tenants
    .help = Tenants are isolated from each other. Each one has its own apps, logs and tokens.
nav-users = Users
nav-nodes = Nodes
    .help = The server processes of this installation. Each node sends the deliveries of the apps in its shards.
nav-help = Help
nav-reference = API reference
    .help = All the API routes of this server.
nav-account = Account
nav-endpoints = Endpoints
    .help = The URLs and programs that receive this app's events.
nav-subscriptions = Subscriptions
    .help = A subscription sends one event type to one URL, using the "open" profile.
nav-replays = Replays
nav-history = History
    .help = Who changed each endpoint, and when circuit breakers opened or closed.
nav-sources = Sources
    .help = A source receives webhooks from another platform, verifies their signatures, and publishes them as events of this app.
nav-settings = Settings
pages = Pages
newest = Newest
older = Older
go-home = Go to the overview
go-to-apps = Go to apps
go-to-endpoints = Go to endpoints
go-to-source = Go to the source

## Words that many pages use

actions = Actions
all = All
all-types = All types
all-subscriptions = All subscriptions
all-of-profile = All endpoints with the { $name } profile
app = App
event = Event
source = Source
result = Result
cause = Cause
created = Created
updated = Updated
received = Received
expires = Expires
expired = Expired
never = Never
not-set = Not set
shared = Shared
where = Where
yes = Yes
no = No
or = or
comma = {", "}
colon = {": "}
and-more = And { $count } more.
create = Create
save = Save
edit = Edit
send = Send
go-back = Go back
see-all = View all
copy = Copy
copied = Copied.
download = Download
downloading = Downloading…
bytes = { $count ->
    [one] { $count } byte
   *[other] { $count } bytes
}
seconds = { $count ->
    [one] { $count } second
   *[other] { $count } seconds
}
minutes = { $count ->
    [one] { $count } minute
   *[other] { $count } minutes
}
hours = { $count ->
    [one] { $count } hour
   *[other] { $count } hours
}
days = { $count ->
    [one] { $count } day
   *[other] { $count } days
}

## Signing in

sign-in = Sign in
sign-in-by-token = Sign in with a token
sign-in-by-sso = Sign in with single sign-on
single-sign-on = Single sign-on
    .help = This user's role and access come from the provider's claims each time they sign in. Change them there.
sso-issuer = Issuer
sso-subject = Subject
sign-out = Sign out
signed-in-by-token = { $name } token
change-password = Change password
no-tenant-access = You don't belong to a tenant yet
    .help = Ask an admin to add you to a tenant.
choose-tenant = Choose a tenant
    .help = The tenant that was open in this tab has been deleted, or you don't have access to it.
portal = Webhooks
portal-no-token = This page can only be opened with a portal link. Go back to the site that gave you the link, and open it again. To open one of its pages in a new tab, hold Ctrl or ⌘ and click.
portal-no-script = Enable JavaScript to use this page.
portal-expired = This link has expired
    .help = Go back to the site that gave you the link, and open this page from there again.
portal-revoked = This link has been revoked, or is not complete

## The overview

period = Time range
period-day = 24 hours
period-week = 7 days
period-month = 30 days
chart-volume = Attempts
chart-success-rate = Success rate
chart-duration = Average duration
chart-as-table = Show the charts as a table
failed-count = { $count } failed
attempts-lead = The attempts that ended in this time range, grouped by delivery. The charts also count those of events that are past their retention.
    .customer = The attempts that ended in this time range, grouped by delivery. Those that you have no access to, or that are past their retention, are counted elsewhere but not listed.
failing-endpoints = Failing endpoints
none-failing = No endpoints are failing.
disabled-endpoints = Endpoints that were disabled while failing
disabled-by-user = A user disabled it.
consecutive-failures = { $count ->
    [one] { $count } consecutive failure
   *[other] { $count } consecutive failures
}
open-circuits = Open circuit breakers
none-open = No circuit breakers are open.

## The log

filter = Filter
show-filters = Show filters
clear = Clear
go-live = Start live updates
stop-live = Stop live updates
export-csv = Export CSV
exporting = Exporting. This can take a while for a long time range.
sent-to = Sent to
attempts = Attempts
attempt = Attempt
duration = Duration
ended = Ended
forwarded = Routed
no-deliveries = No deliveries yet
    .help = Add an endpoint to an app, then publish an event or send a test event.
no-events = No events yet
    .help = Add an endpoint and send it a test event, or publish an event through the API.
no-match = No results match these filters
    .help = Choose a longer time range, or clear a filter.
nothing-found = No results for this ID
    .help = Check that the ID is complete and that you are in the right tenant. An event can't be found if it was never accepted, or if it is older than the log's retention period.
search-bodies = Search the bodies for it
events-of-resource = Events of this resource
searched-percent = About { $count }% searched.
searched-back-to = It has gone back to
searched-all = The whole period has been searched.
stop-search = Stop
search-further = Search older events
sender-event-id = Sender's event ID
earlier-deliveries = This event has earlier deliveries. View all of them.
sender-headers = Sender's headers
event-dropped = This event was dropped: { $name }
body = Body
body-truncated = Only the first 256 KiB are shown. Download the body to see all of it.
indented = Formatted
raw-bytes = Raw
attempt-number = Attempt { $count }
accepted = Accepted
response-body = Response body
request-headers = Request headers
response-headers = Response headers
as-curl = Copy as curl
    .help = This sends the same headers and body again. A receiver that checks the timestamp refuses an old signature.
curl-has-masks = Credentials are masked with ****. Put in their real values before you run this.
empty-response-body = The response had no body.
deleted-endpoint = Deleted endpoint
retry-now = Retry now
retry-past-circuit = Close the circuit and retry now
replay-event = Replay event
    .question = Replay this event?
    .help = It is sent to each active endpoint that matches it and has missed it. An endpoint for which it is still pending is left out.
replay-here = Replay
replay-again = Send again
    .question = Send this endpoint a duplicate?
    .help = It has already accepted this event. It will get it again, with the same event ID.
delivered-since = Delivered since
    .help = A later replay has delivered this event, so there is nothing to do.
being-replayed = Being replayed
replayed-since = The event has been replayed since. Its later delivery is above.
cancel-delivery = Cancel delivery
    .question = Cancel this delivery?
    .help = The delivery will not be attempted again. You can still replay the event later.

## The backlog

pending-count = { $count } pending
pending-lost = { $count ->
    [one] { $count } pending delivery will not be sent.
   *[other] { $count } pending deliveries will not be sent.
}
pending-at-risk = { $count ->
    [one] { $count } pending delivery will be dropped when it is due.
   *[other] { $count } pending deliveries will be dropped when they are due.
}
oldest = Oldest
counted-at = Counted
wait-reason = Wait reason
no-backlog = No pending deliveries
    .help = Deliveries appear here while they wait to be sent, for example until their next retry or until a circuit breaker closes.
retry-backlog = Retry all now
cancel-backlog = Cancel all
    .question = Cancel all pending deliveries for this endpoint?
    .help = The cancelled deliveries will not be sent, and a bulk replay will skip them.

## Bulk replay

new-replay = Bulk replay
    .help = Resend the events in a time range whose deliveries failed or were dropped. You can preview the number of deliveries before anything is sent.
preview-replay = Preview
filters-not-carried = A bulk replay can't use these filters of the list:
    .help = It selects only by the fields below, so it may send more than the list showed.
replay-only-event = Open that event to replay it alone
period-starts-earlier = This starts earlier than the list did. A replay selects events by the time that they were created, and the list had deliveries of older events.
replay-would-create = { $count ->
    [one] This will create { $count } delivery.
   *[other] This will create { $count } deliveries.
}
replay-duplicates = A replayed event keeps its event ID, so receivers can detect duplicates.
start-replay = Start replay
stop-replay = Stop
nothing-to-replay = There is nothing to replay.
    .help = Try a longer time range. To send an endpoint events that it never had a delivery for, choose the endpoint and select Backfill.
events-scanned = Events scanned
deliveries-created = Deliveries created
no-replays = No bulk replays yet
    .help = After an outage, start a bulk replay to resend the events that your endpoints missed.
replay-previewed-again = Nothing was started, because the form or the log has changed since the preview. This is the updated preview.
replay-results = Deliveries created by this replay
skipped-pending = Still pending: { $count }.
    .help = These deliveries will be retried automatically. To send them now, choose Recover on the endpoint's page, or "Retry all now" on the Backlog page.
skipped-disabled = Endpoint disabled: { $count }.
    .help = To send these events, enable the endpoint and preview again.
skipped-succeeded = Already delivered: { $count }.
    .help = To send these events again, select "Include successful deliveries".
skipped-cancelled = Cancelled: { $count }.
    .help = To send one of these events, open it and choose Replay.
skipped-filtered = Filtered out or stale: { $count }.
    .help = To send the filtered events, change the endpoint's filter and preview again. A stale event can only be replayed from its own page.
recover = Recover
    .help = Send this endpoint each event that it missed, once. Recovery closes the circuit breaker, retries pending deliveries, and replays failed or dropped ones. You can preview the number of deliveries first.
recovery-pending = Still pending: { $count }.
    .help = These deliveries will be retried now. Scheduled events are still sent at their scheduled time.
recovery-is-paused = This endpoint is paused, so nothing will be sent until
start-recovery = Start recovery

## Apps

new-app = New app
no-apps = No apps yet
    .help = Create an app, add an endpoint to it, and then publish an event.
publishing = Publish an event
    .help = Set HOOKPOST_TOKEN to a token with the Publisher role, and run this command.
portal-link = Portal link
    .about = A portal link lets your customer manage this app's endpoints and view its log without an account.
    .help = Anyone who has this link can use it until it expires. You can revoke it on the Tokens page.
create-portal-link = Create link
new-portal-link = New portal link
delete-app = Delete app
    .question = Delete this app?
    .help = Deleting the app stops its deliveries immediately, and permanently removes its endpoints, sources and log.
alerts-lost = This app receives the tenant's alerts. They will stop until an admin chooses another alert app.
endpoint-count = { $count ->
    [one] { $count } endpoint
   *[other] { $count } endpoints
}

## Endpoints and subscriptions

new-endpoint = New endpoint
edit-endpoint = Edit endpoint
    .help = A new URL, headers, credentials and limits also apply to pending deliveries. Narrower event types, sources, channels or filter do not: events that are already pending still go out, unless you cancel them below. The signing secret does not change.
endpoint-created = Endpoint created
endpoint-id = Endpoint ID
no-endpoints = No endpoints yet
    .help = Add the URL that should receive events. Until you do, events are recorded in the log and dropped.
latest-deliveries = Latest deliveries
nothing-sent-yet = No events have been sent to this endpoint yet. Send a test event to try it.
retries-after = Retry delays: { $name }.
delivery-controls = Delivery controls
more-settings = More settings
test-filter = Test on recent events
filter-matches = The filter matches { $count } of these recent events. Your changes have not been saved yet.
nothing-to-test = There are no recent events of these types to test the filter on.
matches = Matches
verify-url = Verify URL
verified = The URL is verified.
    .help = The receiver responded to the verification request with a 2xx status.
not-verified = Verification failed: { $name }
send-test = Send test event
    .help = A test event is signed, retried and logged like any other event, but it is sent only to this endpoint.
use-example = Use an example:
enable-endpoint = Enable
disable-endpoint = Disable
    .question = Disable this endpoint?
    .help = Events for this endpoint are dropped until you enable it again. If you want them to wait instead, edit the endpoint and pause it.
endpoint-is-disabled = This endpoint is disabled.
    .help = Events for this endpoint are recorded in the log and dropped. Enable the endpoint, then choose Recover to send the events that it missed.
see-why = See who disabled it, and why
delete-endpoint = Delete endpoint
    .question = Delete this endpoint?
    .help = Deleting the endpoint drops its pending deliveries. Its past deliveries stay in the log.
circuit-is-open = The circuit breaker is open.
    .help = Too many attempts failed, so deliveries are waiting. Waiting does not use up their retries. One delivery will be sent as a probe, and if it succeeds, the others are sent too.
next-probe = Next probe
probe-is-due = The next delivery will be sent as the probe.
reset-circuit = Reset circuit breaker
new-subscription = New subscription
subscribe = Subscribe
save-and-replace = Save and replace secret
saving-replaces = Saving replaces the signing secret immediately.
    .help = The receiver will reject deliveries until it has the new secret. The new secret is shown only once, on the next page.
subscription-saved = Subscription saved
no-subscriptions = No subscriptions yet
    .help = Create a subscription to send one event type to a URL.

## Secrets

signing-secret = Signing secret
    .help = Store it in a secret manager or an environment variable. Never put it in source code, a ticket or a chat message.
access-token = Access token
    .help = Store it in a secret manager or an environment variable. If you lose it, revoke it and create a new token.
shown-once = This value is shown only once.
secret-is-saved = I have saved the secret
rotate-secret = Rotate secret
secret-rotated = Secret rotated
no-overlap = No overlap
signs-until = also signs until
rotation-is-instant = Deliveries are signed with the new secret immediately. So that the receiver does not reject them, choose the new secret yourself and add it to the receiver first.
rotation-may-overlap = With an overlap, deliveries are signed with both the old and the new secret until the overlap ends, and earlier overlaps keep their own ends. With no overlap, every old secret stops at once, which is what a leaked secret needs.
renamed-headers = This profile uses custom header names. Before you pass the headers to the verification library, rename each one to the default name that is shown after the arrow.
how-to-verify = How to verify the signature
verifying = Verify signatures
    .help = Each example reads the secret from the WEBHOOK_SECRET environment variable. Verify the raw request body before you parse it.
standard-libraries = These signatures follow Standard Webhooks, so its libraries verify them too, such as the standardwebhooks package for Node.js and Python. You can find one for your language at
get-library = The library comes with Hookpost's source code. Install it from a copy of that:
    .customer = The library comes with the source code of Hookpost, which sends these webhooks. Ask your provider for a copy, and install it from there:

## Event types and history

new-event-type = New event type
no-event-types = No event types yet
    .help = Add an event type to the catalog so that you can select it in forms. If you give it a JSON Schema, published events are validated against the schema.
no-event-types-yet = No event types have been documented yet
    .help = An endpoint with no event types selected receives events of every type.
schema-is-not-used = This schema exceeds a limit, so events of this type are accepted without validation. Simplify the schema and save it again.
delete-event-type = Remove from catalog
    .question = Remove this event type?
    .help = After you remove this type, you can still publish events of it, but they are not validated.
shared-type-lost = This type is shared, so every tenant will lose it.
change = Change
changed-by = Changed by
who = Who
when = Time
no-history = No changes yet
    .help = When an endpoint is added or edited, the change appears here.

## Sources

new-source = New source
edit-source = Edit source
no-sources = No sources yet
    .help = Create a source to get a URL that receives webhooks from GitHub, Stripe or another sender.
source-url = Webhook URL for the sender
    .token = Add ?{ $name }= and the token to the end of this URL.
    .guessed = Sources have a listener of their own, so this address may be wrong. If senders reach it by another, its operator must set --inbound-public-url.
how-to-connect = How to connect the sender
secrets = Secrets
    .help = A request is accepted if it matches any of these secrets. To rotate a secret, add the new one before you remove the old one.
looks-wrong = Looks wrong
secret-looks-wrong = The secret { $name } is probably not the one that the sender signs with. Check it against the steps below, and remove it if it is wrong.
accepted-events = Accepted events
no-accepted-events = No event has been accepted yet.
forwarding = Forwarding
original-event = The original event
add-secret = Add secret
remove-secret = Remove
    .question = Remove this secret?
    .help = Requests that are signed with this secret will be rejected.
last-secret = This is the last secret, so the source will accept no webhook until you add another.
not-forwarded = Requests that were not forwarded
no-rejected-requests = No requests have been rejected recently.
missed-ids = { $count ->
    [one] { $count } request had no event ID, so a hash of its body was used instead. To fix this, edit the source and set the location of the event ID.
   *[other] { $count } requests had no event ID, so a hash of each body was used instead. To fix this, edit the source and set the location of the event ID.
}
missed-types = { $count ->
    [one] { $count } request had no event type, so it was given the type "unknown". To fix this, edit the source and set the location of the event type.
   *[other] { $count } requests had no event type, so they were given the type "unknown". To fix this, edit the source and set the location of the event type.
}
pointers = Field locations in the request
    .help = Enter a JSON Pointer such as /data/id, header:NAME or form:NAME. To join several with dots, enter a list such as ["header:X-GitHub-Event", "/action"]. Leave a field empty to use the default for the sender.
delete-source = Delete source
    .question = Delete this source?
    .help = If you delete the source, its URL stops working immediately. Its events stay in the log.

## Administration

new-tenant = New tenant
no-tenants = No tenants
    .help = Create a tenant, and then create its first app.
delete-tenant = Delete tenant
    .question = Delete this tenant?
    .help = Deleting the tenant permanently removes its apps, logs and tokens. Tokens that can access all tenants keep working.
apps-lost = These apps will be deleted: { $name }
tenant-alerts-lost = Its alerts will stop too.
new-user = New user
no-users = No users yet
    .help = Create a user for each person, so that nobody has to share the admin token.
delete-user = Delete user
    .question = Delete this user?
    .help = Deleting the user signs them out immediately and revokes the tokens that they created, directly or through other tokens.
own-user = This is your own user. You will be signed out.
owned-tokens = This user's tokens
owns-no-tokens = No active tokens are recorded for this user.
owns-more-tokens = This user has more tokens. To list them all, run: hookpost user tokens { $name } --all
created-by = Created by
not-recorded = Not recorded
creator-deleted = This user has been deleted.
owned-by = Owned by { $name }
new-token = New token
no-tokens = No tokens yet
    .help = Create a token with the Publisher role for each service that publishes events.
no-own-tokens = No tokens yet
    .help = Create a token to call the API for one of your apps.
api-tokens = API tokens
portal-links = Portal links
no-portal-links = No portal links
    .help = Create one in an app's settings.
revoke-token = Revoke
    .question = Revoke this token?
    .help = Requests that use this token will be rejected.
revoke-everywhere = Revoke
    .question = Revoke this token in all tenants?
    .help = Requests that use this token will be rejected in every tenant.
revoke-link = Revoke
    .question = Revoke this portal link?
    .help = The link stops working at once, also where it is open.
own-token = You are signed in with this token. You will be signed out.
token-scope = Scope
all-tenants = All tenants
this-tenant = This tenant
some-tenants = Only the tenants or apps in the menu above
node = Node
address = Address
version = Version
shards = Shards
started = Started
node-running = Running
node-leaving = Shutting down
other-routes = Sources and health checks
calling-the-api = Calling the API
    .help = Send these two headers with your requests. The examples read the token from HOOKPOST_TOKEN, and other IDs from variables of the same name.
base-url = Base URL
first-publish = Your first event
    .no-app = Create an app, and put its ID in place of APP_ID.
roles-that-may = Roles: { $name }
errors = Errors
    .help = A request that fails gets a reply like this one. The first three digits of its code are the HTTP status.
usual-errors = Usual errors
all-errors = All errors, and the form of their replies
query = Query parameters
request = Request
response = Response { $name }
required = required

## Confirmations that are shown after an action

done-saved = Saved.
done-saved-all-match = Saved. All pending deliveries still match, so none was cancelled.
done-saved-and-cancelled = Saved. The pending deliveries that no longer match have been cancelled.
done-erasure-started = The erasure has started.
done-deleted = Deleted.
done-revoked = The token has been revoked.
done-expired = Your session has ended. Sign in again.
done-password-changed = Your password has been changed, and your other sessions have been signed out.
done-app-created = The app has been created. Next, add an endpoint to it.
done-circuit-reset = The circuit breaker has been reset. Events that were published while it was open keep their delay, unless you choose "Retry all now" on the Backlog page.
done-disabled = The endpoint has been disabled.
done-enabled = The endpoint has been enabled. Choose Recover to send the events that it missed.
done-test-sent = The test event is being sent.
done-endpoint-fixed = The endpoint has been saved. A pending delivery uses the new settings from its next attempt. One that has failed needs a replay.
done-retried = The delivery will be attempted now, unless it has to wait for another reason, such as a pause or a rate limit.
done-cancelled = The delivery has been cancelled.
done-backlog-cancelled = The pending deliveries have been cancelled.
done-backlog-retried = The deliveries will be retried now. They still have to wait if the endpoint is paused or rate limited, or if its circuit breaker is open.
done-backlog-not-retried = No deliveries were waiting for a retry. The table shows why the pending deliveries are waiting.
done-recovered = Recovery has started. Pending deliveries are being retried, and this replay sends the other missed events.
done-replayed = The event has been queued to be sent again.
done-replay-not-needed = Nothing was sent, because each matching endpoint already has this event or still has it pending.
done-replayed-nowhere = No active endpoint matches this event, so nothing was sent.

## Pull endpoints, transformed requests and certificates

pull-endpoint = Pull endpoint { $name }
new-pull-endpoint = New pull endpoint
    .help = A pull endpoint has no URL. Your program asks for its deliveries, so it needs no public address.
how-to-receive = Receiving deliveries
    .help = Ask for deliveries with the endpoint's access token, handle each one, and then acknowledge it with its receipt.
pull-token = Access token
    .help = Store it where your consumer can read it. It can only receive this endpoint's deliveries.
rotate-token = Replace token
    .question = Replace this endpoint's access token?
    .help = The old token stops working at once. Deliveries wait until a consumer has the new one.
token-rotated = Token replaced
transformed-request = Sent after the transformation:
start-of-body = This is the start of { $count } bytes.
script-cannot-set = Ignored, because a script can't set them: { $name }
valid-until = Valid until
certificate-expired = Expired
certificate-expires-soon = Expires soon

## Erasure

erasure = Erasure
erased = Erased
    .help = The body, the responses and the headers were removed, by an erasure or by the body retention. The event can't be replayed.
erase = Erase
    .help = Their bodies, responses and headers are removed, and their pending deliveries are cancelled. This can't be undone.
new-erasure = New erasure
    .help = Select the events in one of three ways. They are counted before anything is erased.
no-erasures = No erasures yet
    .help = Start one when a person asks you to delete their data.
count-events = Count the events
erasure-would-erase = { $count ->
    [one] This will erase 1 event.
   *[other] This will erase { $count } events.
}
erasure-count-is-partial = The count has not finished, so there may be more.
events-erased = Events erased
erased-by-eventIds = By event IDs
erased-by-resourceId = By resource ID
erased-by-contains = By text
