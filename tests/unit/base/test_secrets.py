import json
import shlex
import string
import subprocess
import sys

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.secret.known import secrets_in
from ansible_collections.npuops.ascend.plugins.module_utils.base.secret.masking import masked
from ansible_collections.npuops.ascend.plugins.module_utils.base.text import last_lines
from lab.base.host import PROJECT
from tests.support.module_runs import RUN

VISIBLE = string.ascii_letters + string.digits + string.punctuation + "密é"
WORDS = st.text(VISIBLE, min_size=4, max_size=30).filter(
    lambda word: word.lower().strip("*\"'\\") not in ("", "none", "null", "true", "false")
)
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
NAMES = st.sampled_from(["password", "DB_PASS", "OBS_SK", "MYSQL_PWD", "HF_TOKEN", "x-api-key", "clientSecret"])


def left_of(text):
    """What survives, without the mask and the quotes around it."""
    return "".join(masked(text, set()).replace("********", "").replace("\\", "").replace('"', "").split("'"))


@settings(max_examples=500)
@given(NAMES, st.sampled_from(["=", ": ", " = "]), WORDS)
def test_an_unquoted_password_is_masked_whole(name, separator, password):
    assume(password[0] not in "\"'\\")
    assert masked(f"login {name}{separator}{password} ok", set()) == f"login {name}{separator}******** ok"


@settings(max_examples=500)
@given(NAMES, PHRASES)
def test_a_quoted_password_is_masked_whole(name, password):
    assert left_of(json.dumps({name: password, "step": 1})) == f"{{{name}: , step: 1}}"
    assert left_of(repr({name: password, "step": 1})) == f"{{{name}: , step: 1}}"
    assert left_of(f"+ login --{name} {shlex.quote(f'a {password}')} --fast") == f"+ login --{name}  --fast"


@given(NAMES, WORDS)
def test_a_password_on_its_own_line_is_masked_to_the_lines_end(name, password):
    assume(password[0] not in "\"'\\")
    assert left_of(f"{name}={password} horse battery\nloss 0.5") == f"{name}=\nloss 0.5"


@given(WORDS)
def test_a_password_in_a_url_is_masked_whole(password):
    assume(not password[0].isdigit() and "@sha256:" not in password)
    assert masked(f"via http://me:{password}@proxy:80 ok", set()) == "via http://me:********@proxy:80 ok"


@settings(max_examples=300)
@given(PHRASES)
def test_a_known_password_is_masked_in_every_spelling(password):
    secrets = secrets_in({"env": {"DB_PASSWORD": password}})
    for spelling in (password, password.replace("$", "$$"), json.dumps(password)[1:-1], shlex.quote(password)):
        assert masked({"msg": f"→ {spelling} ←"}, secrets)["msg"].replace("'", "") == "→ ******** ←"


@pytest.mark.parametrize(
    "line",
    [
        "Authorization: Bearer hunter2222",
        "Authorization: Basic hunter2222",
        "headers={'Authorization': 'Token hunter'}",
        "sent bearer hunter2222",
        "+ python train.py --hf-token hunter2222",
        "+ export 'DB_PASS=a hunter b'",
        '{"body": "{\\"password\\": \\"a hunter\\"}"}',
        "os.environ['AWS_SECRET_ACCESS_KEY'] = 'hunter/22'",
        "GET /v1?token=hunterhunter HTTP/1.1",
        "token: hunter2222",
        "ak=AKID1234 sk=hunter2222hunter",
        "Uid=me;Pwd=hunter22;",
        "SECRET_KEY_BASE=hunter",
        "WANDB_KEY=hunter2222",
        "密码：hunter",
        "redis://:hunter@cache",
        "\0\0password=hunter\0",
        "\x1b[32mpassword\x1b[0m=hunter",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4\n\nhunter2222AAAAAAAAAAAAAAAA\n-----END RSA PRIVATE KEY-----",
        '{"key": "-----BEGIN PRIVATE KEY-----\\nhunter\\n-----END PRIVATE KEY-----\\n"}',
        "-----BEGIN OPENSSH PRIVATE KEY-----\n[0] hunter2222AAAAAAAAAAAAAAAA\n[0] hunter2222AAAAAAAAAAAAAAAA",
        "hunter2222AAAAAAAAAAAAAAAA\nhunter==\n-----END EC PRIVATE KEY-----",
    ],
)
def test_credentials_are_masked_and_the_next_line_is_not(line):
    text = masked(f"step 1 of 2\n{line}\nloss: 0.5 tokens: 4096\n", set())
    assert "hunter" not in text
    assert text.startswith("step 1 of 2\n") and text.endswith("\nloss: 0.5 tokens: 4096\n")


@pytest.mark.parametrize(
    "line",
    [
        "Unexpected token: x",
        "SyntaxError: Unexpected token: identifier_9",
        "eos_token='<|endoftext|>' pad_token=<pad> bos_token_id=151643 EOS_TOKEN=</s>",
        "time per token: 12.345678ms, tokens/s: 1024, next_token=tensor([1]) first_token_latency=0.123456",
        "use_auth_token=True token=None password: null api_key=''",
        "PWD=/home/me OLDPWD=/root pwd: /home/me",
        "forward_pass: 0.123456 fusion_pass=ConvBiasFusion bypass=something",
        "--- PASS: TestEverything1 (0.1s)",
        "task=allreduce_1 mask: causal_mask_2 disk=/dev/sda1 peak: 123456789 sk=4096",
        "TILING_KEY=10000000001 key: huawei.com/Ascend910 topologyKey: kubernetes.io/hostname",
        "password_file=/run/secrets/db secretName: registry-login1 tokenizer=/models/qwen2",
        "cat: /etc/passwd: No such file",
        "cannot read secret: permission denied",
        "Authorization: failed for the user",
        "Bearer authentication failed",
        "docker login --password-stdin registry.example.com",
        "http://10.0.0.1:8080/users/me@example.com docker://ubuntu:22.04@sha256:abcd",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert masked(line, set()) == line


def test_a_short_secret_hides_itself_and_nothing_else():
    result = {"name": "train", "msg": "training as train", "env": {"DB_PASS": "train", "PIN_PASSWORD": 7, "N": 7}}
    assert masked(result, secrets_in(result)) == {
        "name": "train",
        "msg": "training as ********",
        "env": {"DB_PASS": "********", "PIN_PASSWORD": "********", "N": 7},
    }


@pytest.mark.parametrize("name", ["HF_TOKEN_WRITE", "PASS_PROD", "APP_SECRETS", "OPENAIKEY", "signing_key"])
def test_a_long_value_is_a_secret_if_its_variables_name_hints_at_one(name):
    assert secrets_in({"env": {name: "hunter2222", "TOKEN_PATH": "/run/token", "EOS_TOKEN_ID": 2}}) == {"hunter2222"}


def test_thousands_of_secrets_are_all_masked():
    secrets = [f"hunter-{number}" for number in range(3000)]
    assert masked(" and ".join(secrets), secrets) == " and ".join(["********"] * 3000)


def test_kubernetes_halving_of_dollars_does_not_unmask():
    assert masked("got pa$word1", secrets_in({"env": [{"name": "MYSQL_PWD", "value": "pa$$word1"}]})) == "got ********"


def test_a_long_line_is_not_cut_inside_a_secret():
    assert "hunt" not in masked(last_lines("x " * 247 + "hunter2222"), {"hunter2222"})


CONTAINER = {"name": "c", "command": ["run", "--password", "FAKE-1"], "env": [{"name": "A_TOKEN", "value": "FAKE-2"}]}
MANIFESTS = [
    {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "FAKE-3"}, "data": {"b": "FAKEFAKE"}},
    {"kind": "Job", "spec": {"tasks": [{"template": {"spec": {"containers": [CONTAINER]}}}]}},
]
CLUSTER = {
    "kubeconfig": {"users": [{"name": "u", "user": {"token": "FAKE-4"}}]},
    "proxy": "http://me:FAKE-5@127.0.0.1:1",
}
ENV = {"MYSQL_PWD": "FAKE-6", "HTTPS_PROXY": "http://me:FAKE-7@proxy"}


@pytest.mark.parametrize(
    ("module", "options"),
    [
        ("volcano_job", {"definition": MANIFESTS}),
        ("volcano_job", {"definition": yaml.safe_dump_all(MANIFESTS)}),
        ("ascend_job", {"name": "a", "image": "a", "env": ENV}),
        ("ascend_job", {"name": "a", "image": "a", "env": "MYSQL_PWD=FAKE-6", "replicas": "many"}),
        ("mindie_service", {"job_id": "a", "env": ENV}),
        ("npu_job_logs", {"name": "a", "dest": "/dev/null/a"}),
        *((name, {}) for name in ("npu_cluster_info", "npu_job_info", "npu_node_labels", "npu_hardware_labels")),
        *((name, {}) for name in ("hccl_bench", "hccl_test", "hccl_cleanup", "hccl_image_pull_secret")),
    ],
)
def test_a_module_that_runs_as_its_own_process_shows_no_secret(module, options):
    done = subprocess.run(
        [sys.executable, "-c", RUN, module],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": CLUSTER | options}),
        cwd=PROJECT / ".collections",
        capture_output=True,
        text=True,
    )
    result = json.loads(done.stdout)
    assert "127.0.0.1:1" in str(result["invocation"]) if "invocation" in result else result["failed"]  # newer Ansible
    assert "FAKE" not in done.stdout + done.stderr
