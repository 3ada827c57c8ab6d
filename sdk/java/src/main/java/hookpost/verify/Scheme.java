package hookpost.verify;

/** A signature scheme. Use the one that has the same name as your endpoint's profile. */
public enum Scheme {
  /** Signs the event id, a time in milliseconds and the body. */
  OPEN,
  /** Signs the body alone. */
  WK,
  /** Standard Webhooks, version 1, under the webhook-* or the svix-* headers. */
  STANDARD
}
