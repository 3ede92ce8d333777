"""Waits for the rank tables as MindIE does, and then answers on its status address."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

GLOBAL_TABLE = Path(os.environ["GLOBAL_RANK_TABLE_FILE_PATH"])
OWN_TABLE = Path("/user/serverid/devindex/config/hccl/hccl.json")
IS_SERVER = os.environ["APP_TYPE"] == "mindie-ms-server"


def is_ready() -> bool:
    groups = json.loads(GLOBAL_TABLE.read_text()).get("server_group_list", [])
    listed = any(server["server_ip"] == os.environ["POD_IP"] for group in groups for server in group["server_list"])
    roles = {group.get("deploy_server") for group in groups if int(group["group_id"]) >= 2}
    return listed and len(roles - {None}) == 2 and (not IS_SERVER or "LAB_CLUSTERD_ACCEPTS" in os.environ)


class Status(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path not in ("/v1/readiness", "/v2/health/ready") or is_ready() else 503)
        self.end_headers()

    def log_message(self, *_arguments: object) -> None:
        """Probes would drown the log."""


def start_engines() -> None:
    """A distributed pod has several, each with a file and ports of its own. None listens on config.json's."""
    for number, port in enumerate((10001, 10005), 1):
        config = json.dumps({"ServerConfig": {"managementPort": port}}, indent=4)
        Path(os.environ["MIES_INSTALL_PATH"], f"conf/config{number}.json").write_text(config)
        threading.Thread(target=HTTPServer((os.environ["POD_IP"], port), Status).serve_forever).start()


def main() -> None:
    for table in (GLOBAL_TABLE, OWN_TABLE) if IS_SERVER else (GLOBAL_TABLE,):
        print(f"waiting for {table.name}")
        while json.loads(table.read_text()).get("status") != "completed":
            time.sleep(0.5)
    if IS_SERVER:
        config = json.loads(Path(os.environ["CONFIG_FROM_CONFIGMAP_PATH"], "config.json").read_text())
        # A file of this name in the model's folder makes the load last.
        while "loading" in os.listdir(
            config["BackendConfig"]["ModelDeployConfig"]["ModelConfig"][0]["modelWeightPath"]
        ):
            time.sleep(0.5)
        if config["ServerConfig"]["distDPServerEnabled"]:
            start_engines()
            threading.Event().wait()
        # One engine across several nodes listens on the first only.
        if json.loads(OWN_TABLE.read_text())["server_list"][0]["container_ip"] != os.environ["POD_IP"]:
            threading.Event().wait()
    print(f"simulated {os.environ['APP_TYPE']} started")
    HTTPServer((os.environ["POD_IP"], 1029), Status).serve_forever()


if __name__ == "__main__":
    main()
