"""Reads the scripts and configuration files of the user's MindIE release."""

from __future__ import annotations

import json
import os
import shlex
from dataclasses import dataclass
from typing import Collection, Mapping

from ..base.errors import InputError
from ..base.fields import Object, dig
from ..base.option_values import parse_environment
from ..base.yaml_input import read_text
from ..jobs.rank_table import entries, parse_object

CONTROLLER, COORDINATOR, PREFILL, DECODE = PARTS = ("controller", "coordinator", "prefill", "decode")
SERVERS = (PREFILL, DECODE)
_FOLDERS = ("output/conf", "", "conf", "boot_helper", "utils")
_MOST_BYTES = 1024**2  # of a ConfigMap
_ENV_FILES = {False: ("mindie_env.json",), True: ("mindie_env_a3.json", "mindie_env.json")}
_ENV_KEYS = {
    "common": "mindie_common_env",
    CONTROLLER: "mindie_ms_controller_env",
    COORDINATOR: "mindie_ms_coordinator_env",
    PREFILL: "mindie_server_prefill_env",
    DECODE: "mindie_server_decode_env",
}


@dataclass(frozen=True)
class File:
    name: str  # under /mnt/configmap
    config_map: str
    parts: tuple[str, ...]  # that mount it
    in_every_release: bool = True  # otherwise needed only if another file names it
    own_name: str | None = None  # looked for before `name`


FILES = (
    File("boot.sh", "boot-bash-script", PARTS),
    File("get_group_id.py", "python-script-get-group-id", PARTS),
    File("http_client_ctl.json", "mindie-http-client-ctl-config", PARTS),
    File("ms_controller.json", "mindie-ms-controller-config", (CONTROLLER, COORDINATOR)),
    File("ms_coordinator.json", "mindie-ms-coordinator-config", (COORDINATOR,)),
    File("update_mindie_server_config.py", "python-script-update-server-conf", SERVERS),
    File("config.json", "mindie-server-prefill-config", (PREFILL,), own_name="config_p.json"),
    File("config.json", "mindie-server-decode-config", (DECODE,), own_name="config_d.json"),
    File("file_utils.py", "python-file-utils", PARTS, False),
    File("gen_config_single_container.py", "python-script-gen-config-single-container", SERVERS, False),
    File("node_manager.json", "mindie-ms-node-manager-config", SERVERS, False),
    File("server_prestop.sh", "server-prestop-bash-script", SERVERS, False),
)


@dataclass(frozen=True)
class Release:
    texts: Mapping[File, str]
    variables: Mapping[str, str]  # of every pod

    def files_of(self, part: str) -> dict[File, str]:
        return {file: text for file, text in self.texts.items() if part in file.parts}

    def config(self, part: str, name: str) -> Object:
        return next(parse_object(text) or {} for file, text in self.files_of(part).items() if file.name == name)

    def is_distributed(self, part: str) -> bool:
        return dig(self.config(part, "config.json"), "ServerConfig", "distDPServerEnabled") is True


def read_release(folder: str, model_path: str, is_a3: bool, overridden: Collection[str]) -> Release:
    """`overridden` are variables that the user sets, which the release's values must not replace."""
    if not os.path.isdir(folder):
        raise InputError(f"release_dir: {folder} is not a folder. Give the deploy scripts' folder of your release.")
    found = {file: _read(folder, *filter(None, (file.own_name, file.name))) for file in FILES}
    scripts = "".join(text or "" for file, text in found.items() if not file.name.endswith(".json"))
    missing = [
        f"{file.own_name} (or {file.name})" if file.own_name else file.name
        for file, text in found.items()
        if text is None and (file.in_every_release or file.name in scripts or f"from {file.name[:-3]} " in scripts)
    ]
    if missing:
        raise InputError(
            f"release_dir: {folder} lacks {', '.join(missing)}. Copy each from your MindIE release or image into it, "
            f"or into one of its folders {', '.join(filter(None, _FOLDERS))}.",
            missing=missing,
        )
    written = _parsed(_read(folder, *_ENV_FILES[is_a3]) or "{}", _ENV_FILES[is_a3][0])
    variables = {}
    for part, key in _ENV_KEYS.items():
        environment = parse_environment(_mapping(written, key), key)
        variables[part] = {name: value for name, value in environment.items() if name not in overridden}
    texts = {file: _prepared(file, text, model_path, variables) for file, text in found.items() if text is not None}
    return Release(texts, variables["common"])


def _read(folder: str, *names: str) -> str | None:
    paths = [os.path.join(folder, below, name) for name in names for below in _FOLDERS]
    path = next(filter(os.path.isfile, paths), None)
    return read_text(path, "release_dir", _MOST_BYTES).replace("\r\n", "\n") if path else None


def _parsed(text: str, name: str) -> Object:
    parsed = parse_object(text)
    if parsed is None:
        raise InputError(f"release_dir: {name} is not a JSON object. Correct it.")
    return parsed


def _mapping(holder: Object, key: str) -> Object:
    if not isinstance(holder.get(key, {}), dict):
        raise InputError(f"release_dir: {key} must be a JSON object of variables. Correct it.")
    return holder.get(key, {})


def _prepared(file: File, text: str, model_path: str, variables: Mapping[str, Mapping[str, str]]) -> str:
    if file.name == "boot.sh":
        return _with_variables(text, variables)
    config = _parsed(text, file.own_name or file.name) if file.name.endswith(".json") else {}
    if file.name != "config.json":
        return text
    models = entries(dig(config, "BackendConfig", "ModelDeployConfig"), "ModelConfig")
    if not models:
        raise InputError(
            f"release_dir: {file.own_name} or {file.name} has no BackendConfig.ModelDeployConfig.ModelConfig. "
            "Give MindIE Server's configuration file."
        )
    models[0]["modelWeightPath"] = model_path
    return json.dumps(config, indent=4, ensure_ascii=False)  # boot.sh greps it, and expects this spacing


def _with_variables(script: str, variables: Mapping[str, Mapping[str, str]]) -> str:
    """boot.sh calls functions such as set_decode_env, which the vendor's deploy script would write into it."""
    functions = []
    for part, values in variables.items():
        name = f"set_{part}_env"
        if name in script and f"{name}()" not in script:
            exports = "".join(f"    export {key}={shlex.quote(value)}\n" for key, value in values.items())
            functions.append(f"{name}() {{\n{exports}    :\n}}\n")
    head, _newline, body = script.partition("\n") if script.startswith("#!") else ("#!/bin/bash", "", script)
    return f"{head}\n{''.join(functions)}{body}"
