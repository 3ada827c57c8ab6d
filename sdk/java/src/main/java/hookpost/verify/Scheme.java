package hookpost.verify;

/** A way to sign webhooks, named as the endpoint's profile is. */
public enum Scheme {
  /** Signs the event id, a time in milliseconds and the body. */
  OPEN,
  /** Signs the body alone. */
  WK,
  /** Standard Webhooks, version 1, under the webhook-* or the svix-* headers. */
  STANDARD
}
