"""Starts `temper serve` on a free port of the loopback interface, and calls it over HTTP."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from support import TEMPER, Scenario

INFER = "/v2/models/scale/infer"
SCALE = "g (float[N,2] x) => (float[N,2] y) <float k = {%d}> { y = Mul (x, k) }"
COUNT = """g (int64 n) => (float y) <float zero = {0}, bool yes = {1}> {
  y = Loop <body = b (i, c, v) => (d, w) { d = Identity (c)  w = Cos (v) }> (n, yes, zero) }"""


def request_for(values, **more):
    tensor = {"name": "x", "datatype": "FP32", "shape": [len(values), 2], "data": values}
    return json.dumps({"inputs": [tensor], **more})


class Serve(Scenario):
    def write_model(self, name, graph):
        (self.folder / "new").write_text(f'<ir_version: 10, opset_import: ["" : 21]>\n{graph}')
        os.replace(self.folder / "new", self.folder / f"{name}.onnxtxt")

    def start(self, *flags):
        self.write_model("scale", SCALE % 2)
        self.write_model("count", COUNT)
        self.write_model("wide", "g (int64[1] n) => (float[N] y) { y = ConstantOfShape (n) }")
        command = [
            TEMPER,
            "serve",
            "scale.onnxtxt",
            "count.onnxtxt",
            "wide.onnxtxt",
            "--port",
            "0",
            *flags,
        ]
        self.server = self.enterContext(
            subprocess.Popen(
                command,
                cwd=self.folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        self.addCleanup(self.server.kill)
        self.port = int(re.search(r"http://127.0.0.1:(\d+)", self.server.stderr.readline())[1])

    def await_line(self, text):
        self.assertTrue(any(text in line for line in self.server.stderr), text)

    def ask(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read(), reply.headers
        finally:
            connection.close()

    def scaled(self, values):
        status, body, _ = self.ask(INFER, request_for(values))
        self.assertEqual(status, 200, body)
        return json.loads(body)["outputs"][0]["data"]

    def send_raw(self, data):
        connection = self.enterContext(
            socket.create_connection(("127.0.0.1", self.port), timeout=60)
        )
        connection.sendall(data)
        return connection

    def assert_error(self, connection, status):
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        self.assertEqual(reply.status, status)
        self.assertIsInstance(json.load(reply)["error"], str)

    def test_answers_in_json_and_in_binary(self):
        self.start()
        self.assertEqual(self.ask("/v2/health/ready")[0], 200)
        metadata = json.loads(self.ask("/v2/models/scale")[1])
        self.assertEqual(metadata["inputs"], [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}])
        self.assertEqual(self.scaled([[1, 2], [3, 0.25]]), [2, 4, 6, 0.5])
        tensor = {
            "name": "x",
            "datatype": "FP32",
            "shape": [1, 2],
            "parameters": {"binary_data_size": 8},
        }
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        length = "Inference-Header-Content-Length"
        _, body, headers = self.ask(INFER, head + np.float32([5, 7]).tobytes(), {length: len(head)})
        self.assertEqual(body[int(headers[length]) :], np.float32([10, 14]).tobytes())
        self.assertIn(b'temper_requests_total{model="scale",code="200"} 2', self.ask("/metrics")[1])

    def test_bad_requests_get_errors_and_harm_no_other(self):
        self.start("--timeout", "1s", "--max-request", "1K")
        post = f"POST {INFER} HTTP/1.1\r\nContent-Length: %d\r\n\r\n".encode()
        stalled = [self.send_raw(post % 100 + b"{") for _ in range(40)]
        silent = self.send_raw(b"GET /v2 HTTP/1.1\r\nHost")
        self.assert_error(self.send_raw(b"nonsense\r\n\r\n"), 400)
        self.assert_error(self.send_raw(post % 2 + b"{["), 400)
        self.assert_error(self.send_raw(post % 10**12), 413)
        self.assert_error(self.send_raw(b"GET /v2/models/none HTTP/1.1\r\n\r\n"), 404)
        self.assert_error(self.send_raw(post.replace(b"%d", b"abc")), 400)
        self.assert_error(self.send_raw(post.replace(b"infer", b"a%%0Ab") % 10**12), 404)
        endless = {"inputs": [{"name": "n", "datatype": "INT64", "shape": [], "data": [10**15]}]}
        self.assertEqual(self.ask("/v2/models/count/infer", json.dumps(endless))[0], 504)
        self.assertEqual(self.scaled([[1, 2]]), [2, 4])
        for connection in stalled:
            self.assert_error(connection, 408)
        self.assert_error(silent, 400)

    def test_a_request_is_refused_before_its_body_is_asked_for(self):
        self.start("--max-request", "1K")
        for path, size, status in [(INFER, 2000, 413), ("/v2/models/none/infer", 10, 404)]:
            head = f"POST {path} HTTP/1.1\r\nContent-Length: {size}\r\nExpect: 100-continue\r\n\r\n"
            connection = self.send_raw(head.encode())
            # http.client would skip a "100 Continue".
            self.assertEqual(connection.recv(12, socket.MSG_PEEK), b"HTTP/1.1 %d" % status)
            self.assert_error(connection, status)

    def test_a_reload_drops_no_request_and_a_broken_file_changes_nothing(self):
        self.start()

        def call_until_reloaded(number):
            while (result := self.scaled([[number, 1]])) != [3 * number, 3]:
                self.assertEqual(result, [2 * number, 2])

        with ThreadPoolExecutor(4) as pool:
            calls = [pool.submit(call_until_reloaded, number) for number in range(4)]
            self.write_model("scale", "broken")
            self.await_line("still serving")
            self.write_model("scale", SCALE % 3)
            for call in calls:
                call.result()

    def test_a_stop_answers_the_request_that_is_arriving(self):
        self.start()
        body = request_for([[1, 2]]).encode()
        head = (
            f"POST {INFER} HTTP/1.1\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
        )
        connection = self.send_raw(head.encode())
        self.assertIn(b"100", connection.recv(100))
        while b"temper_pending_requests 1" not in self.ask("/metrics")[1]:
            time.sleep(0.01)
        self.server.send_signal(signal.SIGTERM)
        while self.ask("/v2/health/ready")[0] == 200:
            time.sleep(0.01)
        self.assertEqual(self.ask(INFER, body)[0], 503)
        connection.sendall(body)
        self.assertIn(b'"data":[2,4]', connection.makefile("rb").read())
        self.assertEqual(self.server.wait(), 0)

    def test_a_client_that_never_rests_gets_each_reply_and_delays_no_stop(self):
        self.start()
        live = b"GET /v2/health/live HTTP/1.1\r\n\r\n"
        connection = self.send_raw(2 * live)
        received = b""
        while received.count(b'"live"') < 2:
            received += connection.recv(1000)
        self.server.send_signal(signal.SIGTERM)
        with contextlib.suppress(ConnectionError):
            while connection.send(live) and connection.recv(1000):
                pass
        self.assertEqual(self.server.wait(), 0)

    def test_replies_that_nobody_reads_are_bounded(self):
        self.start()
        wide = {"inputs": [{"name": "n", "datatype": "INT64", "shape": [1], "data": [30 << 20]}]}
        body = json.dumps(wide | {"parameters": {"binary_data_output": True}})
        head = f"POST /v2/models/wide/infer HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
        statuses = [self.send_raw((head + body).encode()).recv(12)[-3:] for _ in range(6)]
        self.assertEqual(statuses[0], b"200")
        self.assertIn(b"503", statuses)
        self.assertEqual(self.scaled([[1, 2]]), [2, 4])

    def test_a_port_that_is_taken_is_an_error(self):
        self.start()
        second = self.call(TEMPER, "serve", "scale.onnxtxt", "--port", str(self.port), status=2)
        self.assertIn("in use", second.stderr)
