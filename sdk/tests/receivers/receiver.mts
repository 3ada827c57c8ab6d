// Verifies POST /SCHEME with the secret in the file SCHEME of the working folder.
// It is TypeScript so that it also checks the package's type declarations.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Scheme, Verifier, VerifyError } from "hookpost-verify";

const server = createServer(async (request, response) => {
  const scheme = basename(request.url ?? "") as Scheme;
  const body = await buffer(request);
  try {
    new Verifier(scheme, readFileSync(scheme, "utf8")).verify(request.headers, body);
    response.end("verified");
  } catch (error) {
    if (!(error instanceof VerifyError)) throw error;
    response.writeHead(401).end(error.message);
  }
});

server.listen(0, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
