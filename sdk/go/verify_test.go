package verify_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"hookpost/verify"
)

var outcomes = map[string]error{
	"ok":               nil,
	"invalid_secret":   verify.ErrInvalidSecret,
	"missing_header":   verify.ErrMissingHeader,
	"malformed_header": verify.ErrMalformedHeader,
	"mismatch":         verify.ErrMismatch,
	"too_old":          verify.ErrTooOld,
	"too_new":          verify.ErrTooNew,
}

type sharedCase struct {
	Name, BodyHex, Expect string
	Scheme                verify.Scheme
	Secrets               []string
	Headers               map[string]string
	NowMs                 int64
}

func (c sharedCase) run() error {
	verifier, err := verify.New(c.Scheme, c.Secrets...)
	if err != nil {
		return err
	}
	body, err := hex.DecodeString(c.BodyHex)
	if err != nil {
		return err
	}
	headers := http.Header{}
	for name, value := range c.Headers {
		headers[name] = []string{value}
	}
	clock := func() time.Time { return time.UnixMilli(c.NowMs) }
	return verifier.WithClock(clock).Verify(headers, body)
}

func TestSharedCases(t *testing.T) {
	file, err := os.ReadFile("../../testdata/cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []sharedCase
	if err := json.Unmarshal(file, &cases); err != nil || len(cases) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, c := range cases {
		got := c.run()
		if want, known := outcomes[c.Expect]; !known || !errors.Is(got, want) {
			t.Errorf("%s: expected %s, got %v", c.Name, c.Expect, got)
		}
		for _, secret := range c.Secrets {
			key := strings.TrimSpace(strings.TrimPrefix(secret, "whsec_"))
			if key != "" && strings.Contains(fmt.Sprint(got), key) {
				t.Errorf("%s: the error holds a secret", c.Name)
			}
		}
	}
}

func TestUnknownSchemeIsRefused(t *testing.T) {
	if _, err := verify.New("other", "secret"); err == nil {
		t.Error("it was accepted")
	}
}

func TestPrintingShowsNoKey(t *testing.T) {
	const secret = "hunter2"
	verifier, err := verify.New(verify.WK, secret)
	if err != nil {
		t.Fatal(err)
	}
	printed := fmt.Sprintf("%+v", verifier)
	if strings.Contains(printed, secret) || strings.Contains(printed, fmt.Sprint([]byte(secret))) {
		t.Error("the key is shown")
	}
}
