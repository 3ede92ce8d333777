import hashlib
import http.server
import threading

from lab.playbook import run_tasks

NAMES = ["Ascend-cann-toolkit_8.5.0_linux-x86_64.run", "Ascend-cann-910b-ops_8.5.0_linux-x86_64.run"]


def test_downloads_go_through_the_proxy_once_and_print_no_secret(tmp_path):
    seen = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.headers["Proxy-Authorization"], self.headers["Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"installer")

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        entry = {
            "checksum": f"sha256:{hashlib.sha256(b'installer').hexdigest()}",
            "headers": {"Authorization": "Bearer t0ken"},
        }
        options = {
            "name": "example.com/hccl-test",
            "base": "ubuntu:22.04",
            "architectures": ["amd64"],
            "work_dir": tmp_path,
            "installer_urls": [{"url": f"http://127.0.0.1:{proxy.server_port}/{name}", **entry} for name in NAMES],
            "proxy": f"http://me:pa55word@127.0.0.1:{proxy.server_port}",
        }
        task = {"npuops.ascend.hccl_image_plan": options}
        play = run_tasks([{**task, "name": "first"}, {**task, "name": "second"}], "-vvv", "--diff")
        proxy.shutdown()
    assert play.changed == ["first"], play.output
    assert seen == [("Basic bWU6cGE1NXdvcmQ=", "Bearer t0ken")] * 2
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(NAMES)
    assert "pa55word" not in play.output and "t0ken" not in play.output
