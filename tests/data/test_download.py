import errno
import fcntl
import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from landscape.data import cifar10
from landscape.data.image_files import published
from landscape.data.image_files.download import Download
from tests.data.writers import assert_holds, cifar_arrays, flip_byte, pack, refusal, write_cifar

DATA = cifar_arrays()
NAME = "cifar-10-binary.tar.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.archive)))
        self.end_headers()
        self.wfile.write(self.server.mangle(self.server.archive))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback stand-in for CIFAR-10's publisher."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.archive = pack(write_cifar(tmp_path / "bin", DATA, "binary"), "gztar").read_bytes()
        server.requests, server.status, server.mangle = [], 200, bytes
        md5 = hashlib.md5(server.archive).hexdigest()
        download = Download("cifar10", f"http://127.0.0.1:{server.server_port}/", {NAME: md5})
        monkeypatch.setattr(published, "CIFAR10", replace(published.CIFAR10, download=download))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_parallel_jobs_download_once(server):
    with ThreadPoolExecutor(3) as pool:
        for dataset in pool.map(cifar10, [None] * 3):
            assert_holds(dataset, DATA)
    assert server.requests == [f"/{NAME}"]


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [
        ("mangle", lambda content: content[:1000], "the transfer was cut off"),
        ("mangle", lambda content: content[::-1], "fails its checksum"),
        ("status", 404, "404"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(server, cache, monkeypatch, fault, value, cause):
    with monkeypatch.context() as patch:
        patch.setattr(server, fault, value)
        assert cause in refusal(None, cifar10)
    assert list(cache.glob("downloads/cifar10/[!.]*")) == []
    assert_holds(cifar10(), DATA)


def test_offline_the_message_gives_a_way_out_that_works(server, cache):
    server.shutdown()
    server.server_close()
    folder = cache / "downloads" / "cifar10"
    message = refusal(None, cifar10)
    assert "Connection refused" in message
    assert f"set data.path to a local copy, or put {NAME} in {folder}" in message

    (folder / NAME).write_bytes(server.archive)
    assert_holds(cifar10(), DATA)
    flip_byte(folder / NAME, 100)
    assert f"The copy in {folder} fails its checksum" in refusal(None, cifar10)


def test_a_damaged_copy_is_downloaded_again(server, cache):
    cifar10()
    flip_byte(cache / "downloads" / "cifar10" / NAME, 100)
    assert_holds(cifar10(), DATA)
    assert len(server.requests) == 2


def test_a_download_is_as_readable_as_the_umask_allows(server, cache):
    before = os.umask(0o022)
    try:
        cifar10()
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o044 for file in cache.rglob("[!.]*.[!l]*")} == {0o044}


def test_a_file_that_may_not_be_read_is_not_called_damaged(server, monkeypatch):
    def denied(file, algorithm):
        raise PermissionError(errno.EACCES, "Permission denied", file)

    cifar10()
    monkeypatch.setattr(pooch, "file_hash", denied)
    message = refusal(None, cifar10)
    assert f"{NAME}: permission denied" in message and "checksum" not in message


def test_without_flock_a_killed_jobs_lock_file_blocks_nothing(server, cache, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    (cache / "downloads" / "cifar10").mkdir(parents=True)
    (cache / "downloads" / "cifar10" / ".lock").touch()
    monkeypatch.setattr(fcntl, "flock", unsupported)
    assert_holds(cifar10(), DATA)
    assert len(list(cache.glob("decoded/*.arrays"))) == 1
