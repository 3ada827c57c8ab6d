import { createHmac, timingSafeEqual } from "node:crypto";
import { isUint8Array } from "node:util/types";
import { SecretError, VerifyError } from "./errors.js";
import { RULES, type Rules, type Scheme } from "./schemes.js";

const TOLERANCE_MS = 5 * 60 * 1000;

/** The `headers` of a Node or Express request, a Fetch `Headers`, or a `Map`. */
export type RequestHeaders =
  | Readonly<Record<string, string | readonly string[] | undefined>>
  | Iterable<readonly [string, string]>;

export interface VerifierOptions {
  /** Returns the current time in Unix milliseconds. The default is `Date.now`. */
  clock?: () => number;
}

/**
 * Verifies requests of one scheme. It accepts a signature from any of the secrets, so that you can
 * rotate them.
 */
export class Verifier {
  readonly #rules: Rules;
  readonly #keys: Uint8Array[];
  readonly #clock: () => number;

  /** @throws {SecretError} if there is no secret, or one is invalid. */
  constructor(scheme: Scheme, secrets: string | readonly string[], options: VerifierOptions = {}) {
    if (!Object.hasOwn(RULES, scheme)) {
      throw new TypeError("the scheme must be open, wk or standard");
    }
    this.#rules = RULES[scheme];
    this.#clock = options.clock ?? (() => Date.now());
    // An unset environment variable is passed as undefined, despite the declared type.
    this.#keys = [secrets]
      .flat()
      .map((text) => this.#rules.key(typeof text === "string" ? text : ""));
    if (this.#keys.length === 0 || this.#keys.some((key) => key.length === 0)) {
      throw new SecretError("give at least one secret, and none that is empty");
    }
  }

  /**
   * Verifies a request. Pass the raw request body, exactly as it arrived.
   *
   * @throws {VerifyError} unless the signature is valid and any signed timestamp is within five
   * minutes of the current time.
   */
  verify(headers: RequestHeaders, body: Uint8Array): void {
    if (!isUint8Array(body)) {
      throw new TypeError("the body must be the request's raw bytes, not text or parsed JSON");
    }
    const values = byLowerCaseName(headers);
    const { signature, alias } = this.#rules;
    const rules =
      alias && !values.has(signature) && values.has(alias.signature) ? alias : this.#rules;

    const claimed = rules.decode(header(values, rules.signature));
    if (claimed.length === 0) throw malformed(rules.signature);
    const { prefix } = rules;
    if (!prefix) {
      this.#checkSignature("", body, claimed);
      return;
    }
    const eventId = header(values, prefix.eventId);
    const timestamp = header(values, prefix.timestamp);
    this.#checkSignature([eventId, timestamp, ""].join(prefix.separator), body, claimed);
    if (!/^[0-9]{1,18}$/.test(timestamp)) throw malformed(prefix.timestamp);
    this.#checkTime(Number(timestamp) * prefix.tickMs);
  }

  #checkSignature(prefix: string, body: Uint8Array, claimed: Uint8Array[]): void {
    for (const key of this.#keys) {
      const ours = createHmac("sha256", key).update(prefix).update(body).digest();
      if (
        claimed.some((theirs) => theirs.length === ours.length && timingSafeEqual(ours, theirs))
      ) {
        return;
      }
    }
    throw new VerifyError(
      "mismatch",
      "the signature doesn't match: check that the body is raw, " +
        "and that the secret is current and has no stray newline",
    );
  }

  #checkTime(signedMs: number): void {
    const ageMs = this.#clock() - signedMs;
    // Written this way so that the request is rejected if the clock returns NaN.
    if (Math.abs(ageMs) <= TOLERANCE_MS) return;
    throw ageMs > 0
      ? new VerifyError("too_old", "the timestamp is over 5 minutes in the past")
      : new VerifyError("too_new", "the timestamp is over 5 minutes in the future");
  }
}

function byLowerCaseName(headers: RequestHeaders): Map<string, string> {
  const values = new Map<string, string>();
  for (const [name, value] of Symbol.iterator in headers ? headers : Object.entries(headers)) {
    const first = typeof value === "string" ? value : value?.[0];
    if (first !== undefined && !values.has(name.toLowerCase()))
      values.set(name.toLowerCase(), first);
  }
  return values;
}

function header(values: Map<string, string>, name: string): string {
  const value = values.get(name);
  if (value === undefined) throw new VerifyError("missing_header", `the ${name} header is missing`);
  // Only printable ASCII is accepted, because servers decode other bytes in different ways.
  if (!/^[\t -~]*$/.test(value)) throw malformed(name);
  return value;
}

function malformed(name: string): VerifyError {
  return new VerifyError("malformed_header", `the ${name} header is malformed`);
}
