// Package verify checks webhooks in the open, wk and standard schemes.
package verify

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Tolerance is how far a signed timestamp may be from the clock, in either direction.
const Tolerance = 5 * time.Minute

var (
	printable = regexp.MustCompile(`^[\t -~]*$`)
	digits    = regexp.MustCompile(`^[0-9]{1,18}$`)
)

// A Verifier checks requests of one scheme. Create one with New. It is safe for concurrent use.
type Verifier struct {
	rules *rules
	// The keys are captured in closures, so that printing a Verifier does not reveal them.
	signers []func(prefix string, body []byte) []byte
	now     func() time.Time
}

// New creates a Verifier. It accepts a signature from any of the secrets, so that you can rotate
// them.
func New(scheme Scheme, secrets ...string) (*Verifier, error) {
	v := &Verifier{rules: schemes[scheme], now: time.Now}
	if v.rules == nil {
		return nil, errors.New("the scheme must be open, wk or standard")
	}
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%w: give at least one", ErrInvalidSecret)
	}
	for _, secret := range secrets {
		key, err := v.rules.key(secret)
		if err != nil {
			return nil, err
		}
		if len(key) == 0 {
			return nil, fmt.Errorf("%w: it is empty", ErrInvalidSecret)
		}
		v.signers = append(v.signers, func(prefix string, body []byte) []byte {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(prefix))
			mac.Write(body)
			return mac.Sum(nil)
		})
	}
	return v, nil
}

// WithClock returns a copy of the Verifier that calls now to get the current time.
func (v *Verifier) WithClock(now func() time.Time) *Verifier {
	return &Verifier{rules: v.rules, signers: v.signers, now: now}
}

// Verify returns nil only if the signature is valid and any signed timestamp is within Tolerance.
// Pass the raw request body, exactly as it arrived.
func (v *Verifier) Verify(headers http.Header, body []byte) error {
	r := v.rules
	if r.alias != nil && find(headers, r.signature) == nil && find(headers, r.alias.signature) != nil {
		r = r.alias
	}
	signature, err := header(headers, r.signature)
	if err != nil {
		return err
	}
	claimed := r.decode(signature)
	if len(claimed) == 0 {
		return fmt.Errorf("%w: %s", ErrMalformedHeader, r.signature)
	}
	if r.timestamp == "" {
		return v.checkSignature("", body, claimed)
	}

	eventID, err := header(headers, r.eventID)
	if err != nil {
		return err
	}
	timestamp, err := header(headers, r.timestamp)
	if err != nil {
		return err
	}
	prefix := eventID + r.separator + timestamp + r.separator
	if err := v.checkSignature(prefix, body, claimed); err != nil {
		return err
	}
	return v.checkTime(r, timestamp)
}

func (v *Verifier) checkSignature(prefix string, body []byte, claimed [][]byte) error {
	for _, sign := range v.signers {
		expected := sign(prefix, body)
		for _, signature := range claimed {
			if hmac.Equal(expected, signature) {
				return nil
			}
		}
	}
	return ErrMismatch
}

func (v *Verifier) checkTime(r *rules, timestamp string) error {
	ticks, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || !digits.MatchString(timestamp) {
		return fmt.Errorf("%w: %s", ErrMalformedHeader, r.timestamp)
	}
	now := v.now()
	// Dividing first keeps a huge timestamp from overflowing.
	if ticks > now.Add(Tolerance).UnixMilli()/r.tickMillis {
		return ErrTooNew
	}
	if ticks*r.tickMillis < now.Add(-Tolerance).UnixMilli() {
		return ErrTooOld
	}
	return nil
}

// find is like Header.Values, but also works if the map's keys are not in canonical form, which
// is common for headers that come from an API gateway.
func find(headers http.Header, name string) []string {
	for key, values := range headers {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values
		}
	}
	return nil
}

func header(headers http.Header, name string) (string, error) {
	values := find(headers, name)
	if values == nil {
		return "", fmt.Errorf("%w: %s", ErrMissingHeader, name)
	}
	if !printable.MatchString(values[0]) {
		return "", fmt.Errorf("%w: %s", ErrMalformedHeader, name)
	}
	return values[0], nil
}
