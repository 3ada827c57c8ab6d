package verify

import "errors"

// Every error of this package but an unknown scheme's is one of these; test with errors.Is.
// None holds a secret or anything of the request, so they are safe to log.
var (
	ErrInvalidSecret   = errors.New("invalid secret")
	ErrMissingHeader   = errors.New("missing header")
	ErrMalformedHeader = errors.New("malformed header")
	ErrMismatch        = errors.New("the signature doesn't match: check that the body is raw, " +
		"and that the secret is current and has no stray newline")
	ErrTooOld = errors.New("the timestamp is over 5 minutes in the past")
	ErrTooNew = errors.New("the timestamp is over 5 minutes in the future")
)
