export { type ErrorKind, SecretError, VerifyError } from "./errors.js";
export type { Scheme } from "./schemes.js";
export { type RequestHeaders, Verifier, type VerifierOptions } from "./verifier.js";
