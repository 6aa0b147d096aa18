"""ClickHouse's HTTP interface, as far as the tests need it, in front of the real engine from chdb.

Usage: shim.py FOLDER. It prints its URL. The engine decides what statements, parameters and settings mean.
"""

import base64
import re
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.state.sqlitelike import connect

FOLDER = sys.argv[1]


def form_fields(body: str, boundary: str) -> dict[str, str]:
    field = rf'--{re.escape(boundary)}\r\nContent-Disposition: form-data; name="(\w+)"\r\n\r\n(.*?)\r\n(?=--)'
    return dict(re.findall(field, body, re.DOTALL))


def run(fields: dict[str, str], profile: str) -> bytes:
    sql, database = fields.pop("query"), fields.pop("database", "default")
    parameters = {name.removeprefix("param_"): value for name, value in fields.items() if name.startswith("param_")}
    settings = ", ".join(f"{name} = '{value}'" for name, value in fields.items() if not name.startswith("param_"))
    # A connection of its own, since settings stay with one.
    with closing(connect(FOLDER)) as connection:
        connection.query(f"USE {database}")
        for assignments in filter(None, (profile, settings)):
            connection.query(f"SET {assignments}")
        return bytes(connection.query(sql.removesuffix(" FORMAT JSONCompact"), "JSONCompact", parameters).bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        boundary = self.headers.get_boundary()
        fields = dict(parse_qsl(urlsplit(self.path).query))
        fields |= form_fields(body, boundary) if boundary else {"query": body}
        # The engine has no users here, so a user's name spells out the settings of its profile.
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        try:
            self.answer(200, run(fields, credentials.partition(":")[0]))
        except RuntimeError as error:
            print(error, file=sys.stderr, flush=True)
            code = re.search(r"Code: (\d+)", str(error))
            self.answer(500, str(error).encode(), code[1] if code else None)

    def answer(self, status: int, body: bytes, exception_code: str | None = None) -> None:
        self.send_response(status)
        if exception_code:
            self.send_header("X-ClickHouse-Exception-Code", exception_code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


# The engine runs for as long as one connection is open.
with closing(connect(FOLDER)):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port} is ready", flush=True)
    server.serve_forever()
