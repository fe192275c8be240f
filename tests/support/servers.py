"""Real servers, and stand-ins for outside services, all on loopback."""

import atexit
import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from .clients import eventually

ROOT = Path(__file__).parents[2]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
ENVIRONMENT["PYTHONPATH"] = str(ROOT)

SERVERS = {
    "uvicorn": "uvicorn {app} --port {port} --log-level warning",
    "gunicorn": "gunicorn {app} --bind 127.0.0.1:{port} --threads 4",
    "gunicorn-sync": "gunicorn {app} --bind 127.0.0.1:{port}",
    "gunicorn-gevent": "gunicorn {app} --bind 127.0.0.1:{port} --worker-class gevent",
    "gunicorn-preload": "gunicorn {app} --bind 127.0.0.1:{port} --workers 2 --preload",
    "granian-asgi": "granian {app} --interface asgi --port {port}",
    "granian-wsgi": "granian {app} --interface wsgi --port {port} --blocking-threads 4",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")


@contextmanager
def listening(command, port, *, cwd=ROOT, env=None, **options):
    """Run a server until the block ends. What it printed is in `process.log`."""
    with tempfile.TemporaryFile("w+") as log:
        env = ENVIRONMENT | (env or {})
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log, start_new_session=True, **options)
        process.log = lambda: os.pread(log.fileno(), 1_000_000, 0).decode()
        process.url = f"http://127.0.0.1:{port}"

        def is_up():
            assert process.poll() is None, process.log()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(is_up, 60)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def app_server(server, app, *arguments, **options):
    pytest.importorskip("gevent" if server.endswith("gevent") else server.partition("-")[0])
    port = free_port()
    command = SERVERS[server].format(app=app, port=port).split()
    return listening([sys.executable, "-m", *command, *arguments], port, **options)


def redis_server(port, *flags):
    pytest.importorskip("redis")
    directory = tempfile.mkdtemp(prefix="robots-redis-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    command = [program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", "", *flags]
    return listening(command, port, cwd=directory)


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    access_log access.log;
    {http}
    server {{
        listen 127.0.0.1:{port};
        {server}
    }}
}}
"""


def nginx(directory, server, http=""):
    """`server` and `http` are the contents of those blocks."""
    port = free_port()
    (directory / "nginx.conf").write_text(NGINX.format(port=port, server=server, http=http))
    return listening([program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"], port)


def caddy(directory, site):
    port = free_port()
    options = "{\nadmin off\nauto_https off\n}"
    (directory / "Caddyfile").write_text(f"{options}\nhttp://:{port} {{\nbind 127.0.0.1\n{site}\n}}\n")
    homes = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(directory))
    return listening([program("caddy"), "run", "--config", "Caddyfile"], port, cwd=directory, env=homes)


def python(code, *arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": 120, "env": ENVIRONMENT, **options}
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], **options)


def certificate(directory):
    """Writes certificate.pem and key.pem, for 127.0.0.1."""
    command = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout key.pem -out certificate.pem"
    subprocess.run([program("openssl"), *f"{command} {files}".split()], cwd=directory, check=True, capture_output=True)
    return directory / "certificate.pem"


@contextmanager
def stand_in(answer, tls=None):
    """An HTTP server. `answer(path, body)` gives status, headers and body. Requests are kept in `.seen`.

    `tls` is a directory with a `certificate`.
    """

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append((self.path, self.headers, body))
            status, headers, content = answer(self.path, body)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            with suppress(OSError):
                for chunk in [content] if isinstance(content, bytes) else content:
                    self.wfile.write(chunk)

        do_GET = do_POST = respond

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls / "certificate.pem", tls / "key.pem")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


APACHE = """
ServerName 127.0.0.1
Listen 127.0.0.1:{port}
PidFile apache.pid
ErrorLog error.log
LoadModule mpm_event_module {modules}/mod_mpm_event.so
LoadModule authz_core_module {modules}/mod_authz_core.so
LoadModule alias_module {modules}/mod_alias.so
User #65534
Group #65534
Redirect 410 /
{more}
"""


def apache(directory, more):
    """It answers 410 to everything."""
    port, modules = free_port(), "/usr/lib/apache2/modules"
    (directory / "apache.conf").write_text(APACHE.format(port=port, modules=modules, more=more))
    return listening([program("apache2"), "-X", "-d", directory, "-f", "apache.conf"], port)


def hypercorn(app, *arguments):
    pytest.importorskip("hypercorn")
    port = free_port()
    return listening([sys.executable, "-m", "hypercorn", app, "--bind", f"127.0.0.1:{port}", *arguments], port)
