package verify

import "errors"

// Every error that this package returns, except the one for an unknown scheme, matches one of
// these with errors.Is. They contain no secrets or request data, so they are safe to log.
var (
	ErrInvalidSecret   = errors.New("invalid secret")
	ErrMissingHeader   = errors.New("missing header")
	ErrMalformedHeader = errors.New("malformed header")
	ErrMismatch        = errors.New("the signature doesn't match: check that the body is raw, " +
		"and that the secret is current and has no stray newline")
	ErrTooOld = errors.New("the timestamp is over 5 minutes in the past")
	ErrTooNew = errors.New("the timestamp is over 5 minutes in the future")
)
