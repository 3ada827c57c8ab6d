"""Verifies POST /SCHEME with the secret in the file SCHEME of the working folder."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hookpost_verify import Verifier, VerifyError


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        scheme = Path(self.path).name
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            Verifier(scheme, Path(scheme).read_text()).verify(self.headers, body)
            status, reply = 200, b"verified"
        except VerifyError as error:
            status, reply = 401, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
