"""Serves the current folder on loopback, and prints its port. GDAL would starve a thread.

A path may begin with a fault and how often it strikes, as in /503-2/ or /drop-1/, or with /login/.
"""

import base64
import re
import sys
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

struck = Counter()


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def translate_path(self, path):
        return super().translate_path(re.sub(r"^/(\w+-\d+|login)/", "/", path))

    def send_head(self):
        return None if self.refuses() else super().send_head()

    def refuses(self):
        login = "Basic " + base64.b64encode(b"me:p@ss").decode()
        if wrong := self.path.startswith("/login/") and self.headers["Authorization"] != login:
            self.send_error(401)
        return wrong


class Ranges(Files):
    def do_GET(self):
        path, wanted = Path(self.translate_path(self.path)), self.headers.get("Range")
        if not (wanted and path.is_file()):
            return None if self.fault() and not self.send_error(503) else super().do_GET()
        if self.refuses():
            return None
        content, (first, last) = path.read_bytes(), map(int, wanted[6:].split("-"))
        part = content[first : last + 1]
        fault = self.fault() if first < 0.6 * len(content) < last else None
        if fault == "503":
            return self.send_error(503)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part[: int(0.6 * len(content)) - first] if fault else part)

    def fault(self):
        if found := re.match(r"/(\w+)-(\d+)/", self.path):
            struck[self.path] += 1
        return found[1] if found and struck[self.path] <= int(found[2]) else None


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges if sys.argv[1] == "ranges" else Files)
    print(server.server_port, flush=True)
    server.serve_forever()
