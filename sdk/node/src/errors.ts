/** A secret can't be used. The message never holds it. */
export class SecretError extends Error {
  override readonly name = "SecretError";
}

/** Why a request was refused. */
export type ErrorKind = "missing_header" | "malformed_header" | "mismatch" | "too_old" | "too_new";

/** A request is not to be trusted. The message holds nothing of it, and is safe to log. */
export class VerifyError extends Error {
  override readonly name = "VerifyError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}
