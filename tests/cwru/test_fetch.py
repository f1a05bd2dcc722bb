"""`fetch` against a server of the test's own."""

import hashlib
import io
import json
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.io import savemat

from minicnn.cli import main
from minicnn.cwru import CATALOGUE, CLASSES

CONTENT = bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.server.drops -= 1
        self.wfile.write(content[:1000] if self.server.drops >= 0 else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setitem(CATALOGUE, 108, replace(CATALOGUE[108], sha256=hashlib.sha256(CONTENT).hexdigest()))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.drops = {"/108.mat": CONTENT}, [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    address = f"http://127.0.0.1:{server.server_port}"
    return lambda *arguments: main(["fetch", *arguments, "--to", str(tmp_path), "--base-url", address])


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_downloads_once(fetch, server, tmp_path, capsys):
    assert fetch("108") == fetch("108.mat", "--json") == 0
    assert files(tmp_path) == {"108.mat": CONTENT} and server.requests == ["/108.mat"]
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["status"] == "already there"


def test_a_wrong_checksum_leaves_the_folder_as_it_was(fetch, server, tmp_path, capsys):
    server.files["/108.mat"] = CONTENT[::-1]
    (tmp_path / "108.mat").write_bytes(b"mine")
    assert fetch("108") == 1
    assert files(tmp_path) == {"108.mat": b"mine"} and "SHA-256 is not" in capsys.readouterr().err


def test_another_file_of_that_name_is_kept(fetch, tmp_path):
    (tmp_path / "108.mat").write_bytes(b"mine")
    assert fetch("108") == 0
    assert files(tmp_path) == {"108.mat": CONTENT, "108.mat.old": b"mine"}


@pytest.mark.parametrize(("drops", "saved"), [(2, {"108.mat": CONTENT}), (3, {})])
def test_a_dropped_connection_is_tried_again(drops, saved, fetch, server, tmp_path):
    server.drops = drops
    assert fetch("108") == (0 if saved else 1)
    assert files(tmp_path) == saved


def test_goes_on_past_a_missing_file(fetch, tmp_path, capsys):
    assert fetch("105", "108") == 1
    assert list(files(tmp_path)) == ["108.mat"] and "105.mat: HTTP 404" in capsys.readouterr().err


def test_gives_up_on_a_server_that_has_nothing(fetch, server):
    assert fetch() == 1 and len(server.requests) == 3


def test_without_a_checksum_the_contents_must_be_that_recording(fetch, server, tmp_path):
    savemat(content := io.BytesIO(), {"X110_DE_time": np.ones(500)})
    whole = content.getvalue()
    server.files |= {"/110.mat": whole, "/111.mat": whole, "/112.mat": b"<html>Sign in</html>"}
    assert fetch("110", "111", "112") == 1
    assert files(tmp_path) == {"110.mat": whole}


def test_an_unknown_number_and_a_listing_download_nothing(fetch, server, capsys):
    assert fetch("108", "7") == 1 and "no recording '7'" in capsys.readouterr().err
    assert fetch("--list", "--all", "--json") == 0 and len(capsys.readouterr().out.splitlines()) == 161
    assert server.requests == []


def test_each_class_has_four_loads_with_checksums():
    labelled = [entry for entry in CATALOGUE.values() if entry.label]
    assert Counter(entry.label for entry in labelled) == dict.fromkeys(CLASSES, 4)
    assert all(len(entry.sha256) == 64 for entry in labelled)
