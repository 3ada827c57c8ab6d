## States

status-PENDING = Pending
status-SUCCEEDED = Succeeded
status-FAILED = Failed
status-DROPPED = Dropped
endpoint-ACTIVE = Active
endpoint-DISABLED = Disabled
circuit-CLOSED = Circuit closed
circuit-OPEN = Circuit open
circuit-HALF_OPEN = Circuit half-open
ordering-NONE = No guaranteed order
ordering-ENDPOINT = In order, one at a time
ordering-RESOURCE = In order for each resource
replay-RUNNING = Running
    .help = The replay continues if you leave this page.
replay-COMPLETED = Completed
    .help = All events in the time range have been scanned.
replay-STOPPED = Stopped
    .help = Deliveries that were already created will still be sent.
role-publisher = Publisher
    .help = Can only publish events.
role-portal = Portal
    .help = Can manage one app's endpoints and view its log.
role-developer = Developer
    .help = Can manage apps, sources and tokens in its tenants.
role-admin = Admin
    .help = Has full access to every tenant.

## Why a pending delivery is waiting

sending = Sending
    .help = The delivery is being sent, or is about to be sent.
wait-ENDPOINT_DISABLED = Endpoint disabled
    .help = This delivery will be dropped if the endpoint is still disabled when the next attempt would start.
wait-PAUSE = Paused
    .help = The endpoint is paused. To send this delivery sooner, edit the endpoint and clear "Paused until".
wait-RETRY_AFTER = Receiver asked to wait
    .help = The receiver responded with status 429 and a Retry-After header. Nothing is sent to it for that long, up to 10 minutes. Waiting does not use up retries.
wait-CONSUMER = Waiting for a consumer
    .help = A consumer of this pull endpoint holds the delivery, or none has asked for it yet. Waiting does not use up its retries.
wait-CIRCUIT = Circuit open
    .help = Too many attempts failed, so the circuit breaker opened. This delivery waits until a probe request succeeds. Waiting does not use up its retries.
wait-ORDER = An earlier delivery is pending
    .help = This endpoint receives events in order. To unblock this delivery, retry or cancel the endpoint's oldest pending delivery.
wait-RETRY = Waiting to retry
    .help = The last attempt failed, and the delivery will be retried automatically. If you have fixed the problem, you can retry it now.
wait-SCHEDULE = Scheduled
    .help = The event was scheduled for a later time, or was published while a circuit breaker was open.
wait-RATE_LIMIT = Rate limit
    .help = The delivery is being sent, or is waiting because of the endpoint's rate limit or concurrency limit.
wait-CONCURRENCY = Concurrency limit
    .help = The delivery is being sent, or is waiting for one of the endpoint's other attempts to finish.

## Why a delivery ended

reason-FINAL_STATUS = Rejected, not retried
    .help = The receiver responded with a status code that this profile does not retry. Fix the problem, then replay the event.
reason-RETRIES_EXHAUSTED = Retries exhausted
    .help = Every attempt failed. Fix the problem, then replay the event.
reason-EXPIRED = Expired
    .help = The delivery was pending for longer than the endpoint allows. If you still want to send the event, replay it.
reason-NO_ACTIVE_ENDPOINT = No active endpoint matched
    .help = No active endpoint was subscribed to this event's type and source when the event was published. Add or enable an endpoint, then replay the event.
reason-ENDPOINT_DISABLED = Endpoint disabled
    .help = The endpoint was disabled when this delivery would have been sent. Enable the endpoint, then choose Recover on its page.
reason-ENDPOINT_DELETED = Endpoint deleted
    .help = The endpoint was deleted while this delivery was pending. If you replay the event, it is sent to the app's current endpoints.
reason-CANCELLED = Cancelled
    .help = Someone cancelled this delivery. If you still want to send the event, replay it.
reason-FILTERED = Filtered out
    .help = The event's body does not match the endpoint's filter, or the endpoint's transformation cancelled it. To send it, change that and replay the event.
reason-STALE = Stale
    .help = This event was skipped because a newer event for the same resource had already been routed to the endpoint.

## Why an attempt failed, and how to fix it

failure-DNS = Host not found
    .help = The URL's host name could not be resolved. Check its spelling and its DNS records.
failure-BLOCKED_ADDRESS = Address not allowed
    .help = SSRF protection blocked the request, because the URL is not HTTPS or resolves to an address that is not public. Use a public HTTPS URL, or ask the server's operator to allow this one.
failure-CONNECT = Connection failed
    .help = The connection was refused, or the host could not be reached. Check that the receiver is running and that the port in the URL is correct.
failure-CONNECT_TIMEOUT = Connection timed out
    .help = The connection was not established in time. Check that the receiver's firewall allows connections from this server.
failure-TLS = TLS error
    .help = A secure connection could not be established. Check that the receiver's certificate is currently valid, matches the host name, and is sent with its full certificate chain.
failure-READ_TIMEOUT = Response timed out
    .help = The receiver did not respond in time, but it may still have processed the event. A receiver should store the event, respond immediately, and process the event afterwards.
failure-PROTOCOL = Invalid response
    .help = The connection was interrupted, or the response was not valid HTTP. Look for a crash in the receiver's log, and check the URL's scheme and port.
failure-STATUS = Unexpected status
    .help = A delivery succeeds only if the receiver responds with a 2xx status, and a chat service reports no error in its response.
failure-TRANSFORMATION = Transformation failed
    .help = The endpoint's script threw an exception or exceeded a limit, so nothing was sent. Fix the script, and the next attempt will use it.
failure-AUTH = No access token
    .help = No OAuth2 access token could be obtained. Check the endpoint's token URL, client ID, client secret and scopes.
failure-NACK = Consumer reported a failure
    .help = The consumer received the delivery, and reported that it could not handle it. Look for the reason in its message or its log.
failure-LEASE_EXPIRED = Lease ran out
    .help = The consumer did not acknowledge the delivery in time, but it may still have processed the event. Check that it is running, or ask for a longer lease.
http-3xx = Redirected
    .help = Redirects are not followed. Change the endpoint's URL to the final URL. The usual cause is a missing or extra trailing slash, or a login page.
http-4xx = Rejected
    .help = The receiver rejected the request. Look for the reason in its response or its log.
http-401 = Unauthorized
    .help = The receiver may be using an old signing secret, or may require credentials. Check its secret, and check that it verifies the signature against the raw request body.
http-403 = Forbidden
    .help = The request was probably blocked by a signature check, a firewall or CSRF protection. Check the signing secret, and exempt the webhook route from firewall rules and CSRF protection.
http-404 = Path not found
    .help = The receiver has no route at this path. Check the path in the endpoint's URL.
http-405 = POST not allowed
    .help = The receiver's route must accept POST requests.
http-410 = Gone
    .help = The receiver responded that this URL no longer exists. With the "standard" profile, this response disables the endpoint.
http-413 = Body too large
    .help = The request body is too large for the receiver. Raise the request size limit of the receiver or its proxy.
http-429 = Too many requests
    .help = The receiver is rate limiting requests. Set a rate limit on the endpoint that is lower than the receiver's limit.
http-5xx = Receiver error
    .help = The receiver had an internal error, or its proxy could not reach it. Check the receiver's log around the time of this attempt.

## Why a source didn't forward a request

outcome-NOT_HTTPS = Not HTTPS
    .help = The request was not sent over HTTPS. Give the sender an https:// URL. If the server is behind a proxy, its operator must set --trusted-proxy.
outcome-TOO_LARGE = Too large
    .help = The request exceeded a size limit.
outcome-INCOMPLETE = Incomplete
    .help = The request body was cut off or arrived too slowly. The sender should retry.
outcome-MALFORMED = Malformed
    .help = The signature is valid, but the body is not in the format that this sender uses.
outcome-HANDSHAKE = URL verified
    .help = The sender verified the URL, or sent a GET. It got the answer that it needs, and no event was stored.
outcome-NO_SECRET = No secret yet
    .help = Add the sender's signing secret. Until you do, its webhooks are rejected with status 503, so that the sender retries them.
outcome-BAD_SIGNATURE = Invalid signature
    .help = The request could not be verified with any of this source's secrets.
outcome-BAD_TIMESTAMP = Invalid timestamp
    .help = The signed timestamp is too far from this server's time. Check the clocks of the sender and of this server.
outcome-UNAVAILABLE = Not stored
    .help = The server could not store the event, and asked the sender to retry.
outcome-DUPLICATE = Duplicate
    .help = This event had already been received, so the repeat was ignored.
outcome-STALE = Stale
    .help = This event was skipped because a newer event for the same resource had already been received.

## History

action-ENDPOINT_CREATED = Endpoint created
action-ENDPOINT_UPDATED = Endpoint updated
action-ENDPOINT_DISABLED = Endpoint disabled
action-ENDPOINT_ENABLED = Endpoint enabled
action-ENDPOINT_DELETED = Endpoint deleted
action-SECRET_READ = Secret read
action-SECRET_ROTATED = Secret rotated
action-CIRCUIT_OPENED = Circuit opened
action-CIRCUIT_CLOSED = Circuit closed
cause-FAILED_TOO_LONG = The endpoint kept failing for too long.
cause-RECEIVER_GONE = The receiver responded that the URL no longer exists.
cause-NO_CONSUMER = No consumer asked for its deliveries for too long.
cause-TOO_MANY_FAILURES = Too many attempts failed.
cause-PROBE_SUCCEEDED = A probe request succeeded.
cause-RESET = The circuit breaker was reset manually.
actor-USER = User
actor-TOKEN = Token
actor-ADMIN_TOKEN = Admin token
actor-HOOKPOST = Automatic
