"""Serves the current folder on loopback, and prints its port. GDAL would starve a thread."""

import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Ranges(Files):
    def do_GET(self):
        path, wanted = Path(self.translate_path(self.path)), self.headers.get("Range")
        if not (wanted and path.is_file()):
            return super().do_GET()
        content, (first, last) = path.read_bytes(), map(int, wanted[6:].split("-"))
        part = content[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges if sys.argv[1] == "ranges" else Files)
    print(server.server_port, flush=True)
    server.serve_forever()
