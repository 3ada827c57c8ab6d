## States

status-PENDING = Pending
status-SUCCEEDED = Succeeded
status-FAILED = Failed
status-DROPPED = Dropped
endpoint-ACTIVE = Active
endpoint-DISABLED = Disabled
circuit-CLOSED = Circuit closed
circuit-OPEN = Circuit open
circuit-HALF_OPEN = Probing
ordering-NONE = In no set order
ordering-ENDPOINT = One at a time
ordering-RESOURCE = One at a time for each resource
replay-RUNNING = Running
    .help = It goes on if you leave this page.
replay-COMPLETED = Completed
    .help = Every event of the period has been examined.
replay-STOPPED = Stopped
    .help = The deliveries that it had made are still sent.
role-publisher = Publisher
    .help = Publishes events, and nothing else.
role-portal = Portal
    .help = Manages one app's endpoints, and reads its log.
role-developer = Developer
    .help = Manages its tenants' apps, sources and tokens.
role-admin = Admin
    .help = Does everything, in every tenant.

## What holds a pending delivery

sending = Being sent
    .help = It is in flight, or next in turn.
hold-ENDPOINT_DISABLED = Endpoint disabled
    .help = It will be dropped when its attempt would start, unless the endpoint is enabled first.
hold-PAUSE = Paused
    .help = The endpoint is paused. To send sooner, edit it and clear the pause.
hold-CIRCUIT = Circuit open
    .help = Too many attempts failed. It waits for a probe to succeed, and uses no attempt.
hold-ORDER = An earlier delivery
    .help = This endpoint takes events in order. Retry or cancel its oldest pending delivery to move on.
hold-RETRY = Next attempt
    .help = The last attempt failed, and it will be tried again. Once the cause is mended, you can retry now.
hold-SCHEDULE = Scheduled
    .help = It was published for a later time, or while a circuit was open.
hold-RATE_LIMIT = Rate limit
    .help = It is in flight, or awaits its turn under the endpoint's rate limit and any limit on attempts at once.
hold-CONCURRENCY = Concurrency limit
    .help = It is in flight, or waits for another of the endpoint's attempts to end.

## Why a delivery ended

reason-FINAL_STATUS = Refused for good
    .help = The receiver answered with a status that this profile doesn't retry. Mend the cause, and replay.
reason-RETRIES_EXHAUSTED = Out of retries
    .help = Every attempt failed. Mend the cause, and replay.
reason-NO_ACTIVE_ENDPOINT = No endpoint wanted it
    .help = When it was published, no active endpoint took this type. Add or enable one, and replay.
reason-ENDPOINT_DISABLED = Endpoint disabled
    .help = The endpoint was disabled when this would have been sent. Enable it, and use Recover on its page.
reason-ENDPOINT_DELETED = Endpoint deleted
    .help = The endpoint was deleted first. A replay goes to today's endpoints.
reason-CANCELLED = Cancelled
    .help = Somebody gave it up. Replay it to send it after all.
reason-FILTERED = Filtered out
    .help = The body doesn't match the endpoint's filter. Change the filter, and replay.
reason-STALE = Stale
    .help = A newer event about the same resource had already been routed to the endpoint.

## Why an attempt failed, and the remedy

failure-DNS = Host not found
    .help = The URL's host name didn't resolve. Check its spelling, and its DNS records.
failure-BLOCKED_ADDRESS = Address not allowed
    .help = The URL leads to an address that is not public, or is not HTTPS. Use a public HTTPS URL, or ask the operator to allow it.
failure-CONNECT = No connection
    .help = Nothing accepted the connection. Check that the receiver is running, and the port in the URL.
failure-CONNECT_TIMEOUT = Connecting timed out
    .help = No connection came about in time. Check that a firewall lets this server in.
failure-TLS = TLS failed
    .help = No secure connection could be made. The certificate must be valid today, name this host, and come with its chain.
failure-READ_TIMEOUT = No answer in time
    .help = The receiver took too long, and may have acted all the same. It should store the event and answer first, and do its work afterwards.
failure-PROTOCOL = Broken reply
    .help = The connection broke, or the reply was not HTTP. Look for a crash in the receiver's log, and check the URL's scheme and port.
failure-STATUS = Not accepted
    .help = Only a 2xx status counts as success.
http-3xx = Redirected
    .help = Redirects are never followed. Change the URL to the final one; a trailing slash or a login page is the usual cause.
http-4xx = Refused
    .help = The receiver refused the request. Its reply or its log should say why.
http-401 = Not authorised
    .help = The receiver may have an old secret, or need credentials. Check its secret, and that it verifies the raw bytes.
http-403 = Forbidden
    .help = A signature check, a firewall or CSRF protection turned it away. Check the secret, and exempt this route.
http-404 = Path not found
    .help = The receiver has no such route. Check the URL's path.
http-405 = POST not allowed
    .help = The route must take POST requests.
http-410 = Gone
    .help = The receiver says that this URL is gone. With the standard profile, that disables the endpoint.
http-413 = Body too large
    .help = Raise the limit on request size in the receiver or its proxy.
http-429 = Too many requests
    .help = The receiver is limiting its rate. Give the endpoint a rate limit below that.
http-5xx = Receiver error
    .help = The receiver failed, or is down behind its proxy. Look in its log at this time.

## Why a source didn't forward a request

outcome-NOT_HTTPS = Not HTTPS
    .help = Give the sender an https URL. Behind a proxy, the operator must set --trusted-proxy.
outcome-TOO_LARGE = Too large
    .help = The operator can raise --max-inbound-size.
outcome-INCOMPLETE = Incomplete
    .help = The body broke off, or came too slowly. The sender should try again.
outcome-NO_SECRET = No secret yet
    .help = Until the sender's secret is added, its webhooks get 503, so that it tries again.
outcome-BAD_SIGNATURE = Wrong signature
    .help = No secret of this source fits. Copy the sender's present secret, and check the scheme.
outcome-BAD_TIMESTAMP = Wrong time
    .help = Its signed time is over five minutes off. Check both clocks.
outcome-UNAVAILABLE = Not stored
    .help = The server couldn't store it, and asked the sender to try again.
outcome-DUPLICATE = Duplicate
    .help = It had arrived before, and was forwarded then.
outcome-STALE = Stale
    .help = A newer event about the same resource had already arrived.

## History

action-ENDPOINT_CREATED = Endpoint created
action-ENDPOINT_UPDATED = Endpoint changed
action-ENDPOINT_DISABLED = Endpoint disabled
action-ENDPOINT_ENABLED = Endpoint enabled
action-ENDPOINT_DELETED = Endpoint deleted
action-SECRET_ROTATED = Secret replaced
action-CIRCUIT_OPENED = Circuit opened
action-CIRCUIT_CLOSED = Circuit closed
because-FAILED_TOO_LONG = It failed for too long without a success.
because-RECEIVER_GONE = The receiver answered that it is gone.
because-TOO_MANY_FAILURES = Too many attempts failed.
because-PROBE_SUCCEEDED = A probe succeeded.
because-RESET = It was reset.
actor-USER = User
actor-TOKEN = Token
actor-ADMIN_TOKEN = Admin token
actor-HOOKPOST = Automatic
