// Verifies POST /SCHEME with the secret in the file SCHEME of the working folder.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"

	"hookpost/verify"
)

func check(r *http.Request) error {
	scheme := path.Base(r.URL.Path)
	secret, err := os.ReadFile(scheme)
	if err != nil {
		return err
	}
	verifier, err := verify.New(verify.Scheme(scheme), string(secret))
	if err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	return verifier.Verify(r.Header, body)
}

func receive(w http.ResponseWriter, r *http.Request) {
	if err := check(r); err != nil {
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	fmt.Fprint(w, "verified")
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(receive)))
}
