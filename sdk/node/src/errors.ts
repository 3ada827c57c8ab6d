/** A secret is missing or invalid. The message never contains the secret. */
export class SecretError extends Error {
  override readonly name = "SecretError";
}

/** Why a request was rejected. */
export type ErrorKind = "missing_header" | "malformed_header" | "mismatch" | "too_old" | "too_new";

/** A request failed verification. The message has no request data, so it is safe to log. */
export class VerifyError extends Error {
  override readonly name = "VerifyError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}
