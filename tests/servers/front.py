"""What stands in front of a server: certificates from a private CA, and nginx."""

import contextlib
import shutil
import subprocess

from harness import running


def make_certificates(directory):
    """Writes ca.pem, and server.pem (for loopback) and client.pem with a .key file each."""

    def issue(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-days", "2", "-subj", f"/CN=ignis test {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *options], cwd=directory, check=True, capture_output=True)

    issue("ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost")
    issue("client", *signed, "-addext", "extendedKeyUsage=clientAuth")
    return directory


@contextlib.contextmanager
def nginx(directory, port, servers):
    """Runs nginx with these `server` blocks. Each request is a line of access.log: method, target, status."""
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (directory / "nginx.conf").write_text(f"""
        daemon off;
        master_process off;
        pid nginx.pid;
        events {{}}
        http {{
            {scratch}
            log_format requests '$request_method $request_uri $status';
            access_log access.log requests;
            {servers}
        }}
    """)
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with running([program, "-p", directory, "-c", directory / "nginx.conf", "-e", "stderr"], port):
        yield
