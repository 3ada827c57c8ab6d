## Navigation

language-name = English
skip-to-content = Skip to content
switch-theme = Switch between light and dark
session-ended = Your session or link has expired, so this page is out of date.
offline = The server doesn't answer. Check your connection.
tenant = Tenant
manage-tenants = Manage tenants
search = Search
search-anything = Paste an event, delivery or app ID
search-in-app = Paste an event or delivery ID
nav-main = Main
nav-overview = Overview
nav-deliveries = Deliveries
nav-events = Events
nav-backlog = Backlog
    .help = What is still to be sent to each endpoint, and what holds it.
nav-apps = Apps
    .help = Events are published to an app. Most companies make one for each customer.
nav-event-types = Event types
    .help = The events that can be subscribed to, and what they look like.
nav-tokens = Tokens
nav-administration = Administration
nav-tenants = Tenants
    .help = Nothing of one tenant is visible to another.
nav-users = Users
nav-nodes = Nodes
    .help = The processes of this installation. Each sends for the apps in its shards.
nav-help = Help
nav-reference = API reference
    .help = Every route of this server. Requests carry these two headers.
nav-account = Account
nav-endpoints = Endpoints
    .help = The URLs that receive this app's events.
nav-subscriptions = Subscriptions
    .help = A subscription sends one event type to one URL, with the open protocol.
nav-replays = Replays
nav-history = History
    .help = Who changed an endpoint, and when a circuit opened or closed.
nav-sources = Sources
    .help = A source verifies another platform's webhooks, and makes them events of this app.
nav-settings = Settings
pages = Pages
newest = Newest
older = Older
go-home = Go to the overview
go-to-apps = Go to apps
go-to-endpoints = Go to endpoints
go-to-events = Look through the events
go-to-source = Open the source

## Words that many pages use

actions = Actions
all = All
all-types = All types
all-subscriptions = All subscriptions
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
yes = Yes
no = No
or = or
comma = {", "}
and-more = And { $count } more.
create = Create
save = Save
edit = Edit
send = Send
go-back = Go back
see-all = See all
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
sign-in-by-token = Sign in with the token
sign-out = Sign out
signed-in-by-token = { $name } token
change-password = Change password
no-home = You have no tenant yet
    .help = Ask an admin to add you to one.
choose-tenant = Choose a tenant
    .help = This tab's tenant has been deleted, or you have no access to it.
portal = Webhooks
portal-no-token = This page needs its link. Open it again from where you got it.
portal-no-script = This page needs JavaScript.
portal-expired = This link has expired
    .help = Go back to where you got it, and open it again.

## The overview

period = Period
period-day = 24 hours
period-week = 7 days
period-month = 30 days
chart-volume = Attempts
chart-success-rate = Success rate
chart-duration = Mean duration
chart-as-table = Show the charts as a table
failed-count = { $count } failed
failing-endpoints = Failing endpoints
none-failing = No endpoint is failing.
failures-in-a-row = { $count ->
    [one] { $count } failure in a row
   *[other] { $count } failures in a row
}
open-circuits = Open circuits
none-open = Every circuit is closed.

## The log

filter = Filter
clear = Clear
go-live = Go live
stop-live = Stop live mode
export-csv = Export CSV
exporting = Exporting. A long period takes a while.
sent-to = Sent to
attempts = Attempts
forwarded = Routed
no-deliveries = No deliveries yet
    .help = Add an endpoint to an app, and publish an event or send a test.
no-events = No events yet
    .help = Add an endpoint and send it a test, or publish through the API.
no-match = Nothing matches these filters
    .help = Widen the period, or clear a filter.
nothing-found = Nothing has this ID
    .help = Check that it is whole, and that this is the right tenant. An event that was never accepted, or is older than the log, can't be found.
sender-event-id = Sender's event ID
earlier-deliveries = This event has earlier deliveries. List them all.
sender-headers = Sender's headers
event-dropped = This event was dropped: { $name }
body = Body
body-cut = Only the first 256 KiB are shown. The download has all of it.
indented = Indented
raw-bytes = Raw bytes
attempt-number = Attempt { $count }
accepted = Accepted
reply = The receiver's reply
empty-reply = The reply had no body.
deleted-endpoint = An endpoint that has been deleted
retry-now = Retry now
replay-event = Replay to all endpoints
    .question = Send this event again?
    .help = Every endpoint that wants it gets a new delivery, also those that have received it.
replay-here = Replay
cancel-delivery = Cancel delivery
    .question = Give this delivery up?
    .help = It won't be tried again. You can still replay the event.

## The backlog

pending-count = { $count } pending
oldest = Oldest
held-by = Waiting for
no-backlog = Nothing is waiting
    .help = Deliveries appear here while they await a retry, a circuit or their turn.
retry-backlog = Retry all now
cancel-backlog = Cancel all
    .question = Give up all that is pending for this endpoint?
    .help = None of it will be sent, and a bulk replay will skip it.

## Bulk replay

new-replay = Bulk replay
    .help = Sends again what failed or was dropped in a period. You see the count before anything is sent.
count-replay = Count them
replay-would-make = { $count ->
    [one] This would make { $count } delivery.
   *[other] This would make { $count } deliveries.
}
replay-duplicates = Each keeps its event's ID, so a receiver can tell what it has seen before.
start-replay = Start the replay
stop-replay = Stop
nothing-to-replay = There is nothing to replay.
    .help = Try a longer period. To send an endpoint events that it has no delivery of, choose it and tick Backfill.
events-examined = Events examined
deliveries-made = Deliveries made
no-replays = No bulk replays yet
    .help = After an outage, start one to send again what was missed.
replay-counted-again = Nothing was started, because the fields or the log have changed. This is the new count.
replay-results = Its own deliveries
skipped-pending = Still pending: { $count }.
    .help = They will be tried again. To send them now, use Recover on the endpoint's page, or Retry all now under Backlog.
skipped-disabled = For a disabled endpoint: { $count }.
    .help = Enable the endpoint, and count again.
skipped-succeeded = Already delivered: { $count }.
    .help = To send them again, tick "Also what succeeded".
skipped-cancelled = Cancelled: { $count }.
    .help = To send one after all, open its event and replay it.
skipped-filtered = Filtered out or stale: { $count }.
    .help = Change the endpoint's filter, and count again. A stale event is sent only from its own page.
recover = Recover
    .help = Sends this endpoint everything that it missed, once. It closes the circuit, retries what is pending, and replays what failed or was dropped. You see the count first.
recovery-pending = Still pending: { $count }.
    .help = They will be retried now. Scheduled events keep their time.
recovery-is-paused = This endpoint is paused, so nothing is sent before
start-recovery = Start the recovery

## Apps

new-app = New app
no-apps = No apps yet
    .help = Create an app, give it an endpoint, and publish an event to it.
publishing = Publishing
    .help = Set HOOKPOST_TOKEN to a publisher's token, and run this.
portal-link = Portal link
    .about = It lets your customer manage this app's endpoints and read its log, with no account.
    .help = Anyone who has it can use it until it expires. Revoke it under Tokens.
make-portal-link = Make a link
new-portal-link = New portal link
delete-app = Delete app
    .question = Delete this app?
    .help = Sending stops at once. Its endpoints, sources and log are removed for good.

## Endpoints and subscriptions

new-endpoint = New endpoint
edit-endpoint = Edit endpoint
    .help = Changes also apply to what is pending. The secret stays as it is.
endpoint-created = Endpoint created
endpoint-id = Endpoint ID
no-endpoints = No endpoints yet
    .help = Add the URL that should receive events. Until then they are logged and dropped.
latest-deliveries = Latest deliveries
nothing-sent-yet = Nothing has been sent here yet. Send a test to try it.
retries-after = Retries after { $name }.
delivery-controls = Delivery controls
more-settings = More settings
disabled-after = Disabled after failing for
try-filter = Try it on recent events
filter-passes = It lets { $count } of these recent events through. Nothing has been saved.
nothing-to-try = There are no recent events of these types to try it on.
passes = Passes
verify-url = Verify
verified = The URL is verified.
    .help = The receiver answered the challenge with a 2xx status.
not-verified = Verification failed: { $name }
send-test = Send a test
    .help = It is signed, retried and logged like any event, and goes to this endpoint alone.
use-example = Use the example of
enable-endpoint = Enable
disable-endpoint = Disable
    .question = Disable this endpoint?
    .help = Its events are dropped until you enable it. To keep them waiting, pause it under Edit.
endpoint-is-disabled = This endpoint is disabled.
    .help = Its events are logged and dropped. Enable it, and use Recover to send it what it missed.
see-why = See who disabled it, and why
delete-endpoint = Delete endpoint
    .question = Delete this endpoint?
    .help = What is pending for it is dropped. Its past deliveries stay in the log.
circuit-is-open = The circuit is open.
    .help = Too many attempts failed, so deliveries wait, and use no attempt. One is sent as a probe; if it succeeds, the rest follow.
next-probe = Next probe
probe-is-due = The next delivery is the probe.
reset-circuit = Reset
new-subscription = New subscription
subscribe = Subscribe
save-and-replace = Save and replace the secret
saving-replaces = Saving replaces the secret at once.
    .help = The receiver will refuse deliveries until it has the new one, which is shown once on the next page.
subscription-saved = Subscription saved
no-subscriptions = No subscriptions yet
    .help = Subscribe a URL to an event type.

## Secrets

signing-secret = Signing secret
    .help = Keep it in a secret manager or an environment variable, never in code, a ticket or a chat.
access-token = Access token
    .help = Keep it in a secret manager or an environment variable. If it is lost, revoke it and make another.
shown-once = It is shown only this once.
secret-is-kept = I have stored it
rotate-secret = Rotate secret
secret-rotated = Secret rotated
no-overlap = No overlap
rotation-is-instant = The old secret stops signing at once. To avoid refusals, choose the new one yourself and give it to the receiver first.
rotation-may-overlap = With no overlap, the old secret stops signing at once. With one, deliveries carry both signatures until it ends.
renamed-headers = This profile renames its headers. Give the library each under its usual name, which is the second here.
how-to-verify = How to verify the signature
verifying = Verifying deliveries
    .help = Each example reads the secret from WEBHOOK_SECRET. Verify the raw bytes, before you parse them.

## Event types and history

new-event-type = New event type
no-event-types = The catalog is empty
    .help = Describe an event type, and forms will offer it. With a schema, publishes are checked too.
no-event-types-yet = No event types are described yet
    .help = An endpoint that names no types receives them all.
schema-is-not-used = This schema is past a limit, so events of this type are accepted without a check. Change it and save it again.
delete-event-type = Remove from the catalog
    .question = Remove this event type?
    .help = It can still be published, and is no longer checked.
change = Change
made-by = By
when = When
no-history = Nothing has changed yet
    .help = Add or edit an endpoint, and it shows here.

## Sources

new-source = New source
edit-source = Edit source
no-sources = No sources yet
    .help = Create one to get a URL for GitHub, Stripe or another sender.
source-url = The URL to give the sender
    .help = Enter it as the webhook URL there, and add the secret that the sender gives you below.
secrets = Secrets
add-secret = Add secret
remove-secret = Remove
    .question = Remove this secret?
    .help = Requests that are signed with it are refused from now on.
not-forwarded = Requests that were not forwarded
none-turned-away = No request has been refused lately.
missed-ids = { $count ->
    [one] { $count } request had no event ID, so the body's hash stood in. Set its pointer under Edit.
   *[other] { $count } requests had no event ID, so the body's hash stood in. Set its pointer under Edit.
}
missed-types = { $count ->
    [one] { $count } request had no event type, and got the type "unknown". Set its pointer under Edit.
   *[other] { $count } requests had no event type, and got the type "unknown". Set its pointer under Edit.
}
pointers = Where the body has its fields
    .help = JSON Pointers, such as /data/id. Leave one empty for the scheme's default.
delete-source = Delete source
    .question = Delete this source?
    .help = Its URL stops working at once. Its events stay in the log.

## Administration

new-tenant = New tenant
no-tenants = No tenants
    .help = Create one, and then its first app.
delete-tenant = Delete tenant
    .question = Delete this tenant?
    .help = Its apps, logs and tokens are removed for good. Tokens for all tenants keep working.
new-user = New user
no-users = No users yet
    .help = Create one for each person, so that nobody needs the admin token.
delete-user = Delete user
    .question = Delete this user?
    .help = They are signed out at once. The tokens that they created, directly or through other tokens, are revoked.
owns-no-tokens = They have no working tokens on record.
owns-more-tokens = They have more. To list them all, run: hookpost user tokens { $name } --all
created-by = Created by
not-recorded = Not recorded
creator-deleted = This user has been deleted.
owned-by = Belongs to { $name }
new-token = New token
no-tokens = No tokens yet
    .help = Create a publisher's token for each program that publishes events.
revoke-token = Revoke
    .question = Revoke this token?
    .help = Whatever uses it is refused from now on.
revoke-everywhere = Revoke
    .question = Revoke this token in all tenants?
    .help = Whatever uses it, in any tenant, is refused from now on.
reach = Reach
all-tenants = All tenants
this-tenant = This tenant
node = Node
address = Address
version = Version
shards = Shards
started = Started
node-running = Running
node-leaving = Leaving
other-routes = Sources and health
query = Query
request = Request
response = Response { $name }
required = required

## What a button has done

done-saved = Saved.
done-deleted = Deleted.
done-revoked = The token is revoked.
done-expired = Your session has ended. Sign in again.
done-password-changed = Your password is changed, and your other sessions have ended.
done-app-created = The app is created. Now give it an endpoint.
done-circuit-reset = The app's circuits are closed.
done-disabled = The endpoint is disabled.
done-enabled = The endpoint is enabled. Use Recover to send it what it missed.
done-test-sent = The test event is on its way.
done-mended = The endpoint is saved. Now retry or replay the delivery.
done-retried = The delivery is due now, unless something else holds it.
done-cancelled = The delivery is cancelled.
done-backlog-cancelled = What was pending is cancelled.
done-backlog-retried = The retries are due now. A pause, an open circuit or a rate limit still applies.
done-backlog-not-retried = No delivery was waiting for a retry. The table shows what they wait for.
done-recovered = The recovery has started. Pending retries are due now, and this replay sends the rest.
done-replayed = A new delivery is queued.
done-replayed-nowhere = No active endpoint wants this event, so nothing was sent.
