"""What each known error means. Of those that one error matches, the first in the table counts.

The codes are those of CANN's error_code.json and rt_error_codes.h, and of MindIE. `hccl:N` is a return code of HCCL.
A phrase is matched in lower case, and with every digit turned into 0.
"""

from __future__ import annotations

import enum
import functools
import re
from dataclasses import dataclass
from typing import Any, Mapping, Pattern, Sequence

from ..base.errors import InputError
from ..base.language import Phrase, tr
from .cause import KINDS

MOST_SITE_SIGNATURES = 200
_LONGEST_SITE_PATTERN = 1000


class Role(enum.Enum):
    CAUSE = "says what went wrong"
    BROAD = "is the rank's own failure, but a line before it may say more"
    WAIT = "follows from another rank's failure"
    ECHO = "is a launcher's note that something below it failed"


@dataclass(frozen=True)
class Signature:
    order: int
    role: Role
    kind: str
    hardware: bool | None
    advice: str
    codes: Pattern[str] | None = None
    phrase: Pattern[str] | None = None


NEXT_TIME = Phrase(
    "Run it again with shared_logs, so that CANN's logs are kept, and with HCCL_DIAGNOSE_ENABLE=1 "
    "and HCCL_ENTRY_LOG_ENABLE=1, so that each rank logs its calls and whom it waits for."
)
TEST_THE_NODE = Phrase("Test the node with the benchmark before you replace anything.")
LESS_HOST_MEMORY = Phrase("Raise the container's memory limit, or use fewer loader workers and smaller buffers.")
SAME_TLS = Phrase("Set the TLS switch alike on all cards. `hccn_tool -i N -tls -g` shows it.")
SAME_CALLS = Phrase("Make every rank call the same collectives in the same order, with the same sizes and types.")
_INNER_ERROR = Phrase(
    "CANN reports an inner error. Its log under debug/plog says more, so keep it with "
    "shared_logs. ASCEND_LAUNCH_BLOCKING=1 makes the traceback point at the failing call."
)

SIGNATURES: list[Signature] = []


def _add(role: Role, kind: str, advice: str, codes: str = "", phrase: str = "", **decided: bool | None) -> Signature:
    hardware = decided.get("hardware", None if kind == "unknown" else False)
    code_pattern = re.compile("|".join(codes.split())) if codes else None
    phrase_pattern = re.compile(phrase) if phrase else None
    SIGNATURES.append(Signature(len(SIGNATURES), role, kind, hardware, advice, code_pattern, phrase_pattern))
    return SIGNATURES[-1]


_cause = functools.partial(_add, Role.CAUSE)
_broad = functools.partial(_add, Role.BROAD)
_wait = functools.partial(_add, Role.WAIT, "unknown", NEXT_TIME)

_cause(
    "card",
    Phrase(
        "The card reports a fault in its memory. Read `npu-smi info -t ecc` for it. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "507053 507054 MIE05E01000B",
    r"hbm.{0,3}multi.?bit ecc|(?<!['\"])uncorrectable ecc(,| error\b(?!:? *0))|\buce error\b",
    hardware=True,
)
_cause(
    "card",
    Phrase(
        "The card stopped answering its host. Read `npu-smi info -t health`, and reset it. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "507010",
    r"device.{0,12} lost heartbear?t|reason=\[?lost heartbeat|scheduler loses the heartbeat",
    hardware=True,
)
_cause(
    "card",
    Phrase("The card logged a fault event while an operator ran. {test_the_node}", test_the_node=TEST_THE_NODE),
    "EZ2001",
    hardware=True,
)
_cause(
    "network",
    Phrase(
        "The card's port is down. Check its cable, its optical module and its port on the switch. "
        "`hccn_tool -i N -link_stat -g` lists the drops."
    ),
    "EJ0002",
    r"network port is down",
    hardware=True,
)
_cause(
    "network",
    Phrase("A link between cards failed. {test_the_node}", test_the_node=TEST_THE_NODE),
    "507056 507914",
    hardware=True,
)
_cause(
    "card",
    Phrase(
        "The runtime suspects the card's memory. Read `npu-smi info -t ecc` for it. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "507055",
    hardware=True,
)

MISMATCH = _cause(
    "rank_mismatch",
    SAME_CALLS,
    "EI0005",
    r"cmd information \w+ check fail|inconsistent between ranks|mismatch between collectives"
    r"|ddp expects same model across all ranks|appears not to match sizes of the same param"
    r"|\[compareframe\]|op\.preamble\.length <= op\.nbytes",
)
TLS = _cause("configuration", SAME_TLS, phrase=r"tlsstatus.{0,20}inconsistent|for config \"tls\" is invalid")
_cause(
    "configuration",
    Phrase(
        "Correct the rank table, and look for a stale one in RANK_TABLE_FILE, /etc/hccn.conf or "
        "/etc/hccl_rootinfo.json."
    ),
    "EI0004 EI0014 EI0017 EJ0004",
    r"\[ranktable(check|config)\]|in the ranktable is inconsistent|invalid in rank.?table"
    r"|\[hcomloadranktablefile\]|\[parse\]\[clusterinfo\]|rank_table_file failed|\[check\]\[ip\]fail",
)
_cause(
    "configuration",
    Phrase("Correct the variable or the setting that the error names."),
    "EI0001 EI0016 EE2002 E20002 E20003 E40001 E80001 EK0003 EP000[1235] EF200[12] 148049 MIE05E0[23]0000",
    r"\[envconfig\]|hccl_buffsize is too small|unable to find (interface|address) for|environment variable \w+ "
    r"expected, but not set|unrecognized arguments|error: (argument |the following arguments)"
    r"|unsupported model type|\[endpoint\] failed to listen"
    r"|\[init\]\[envvarparam\]|get host ip fail by socket ifname|is not found in the nic list"
    r"|unsupported device target",
)
_cause(
    "port_in_use",
    Phrase(
        "End the program that listens on that port, or move the port: --master_port for the launcher, "
        "HCCL_IF_BASE_PORT on the host, HCCL_NPU_SOCKET_PORT_RANGE on the cards."
    ),
    "EI0019 EI0020 EJ0003",
    r"地址已在使用"
    r"|address already in use|eaddrinuse|already been bound|port is be\w+ us\w+ by other process"
    r"|nic listen start failed|socket listen start fail",
)
_cause(
    "device_busy",
    Phrase("End the process that still holds the card, wait 10 s, and start again. `npu-smi info` lists it."),
    "EJ0001 E30003 EL0005 EL0015",
    r"last training process is running|because the device is used|free memory on device .{0,60}on startup is less"
    r"|free memory size is less than half of total",
)
_cause(
    "version_mismatch",
    Phrase("Install the same CANN on every node, with a driver and a framework that match it."),
    "EI0008 EE1015 E40002 E30006 E30009",
    r"driver version.{0,40}(insufficient|too old|not support)",
)
_cause(
    "configuration",
    Phrase("Memory is not short. Put the library that the error names in LD_PRELOAD."),
    phrase=r"in static tls block",
)
_cause(
    "configuration",
    Phrase(
        "The container cannot run its command. Check the path, the mounts, and that the image is built for this CPU."
    ),
    phrase=r"exec format error|can't open file '",
)
_cause(
    "host_out_of_memory",
    Phrase("Give the container a larger /dev/shm, or use fewer loader workers."),
    phrase=r"(insufficient|out of|unable to allocate) shared memory|(by signal|python error): bus error"
    r"|unable to write to file </torch_",
)
_cause(
    "host_out_of_memory",
    LESS_HOST_MEMORY,
    "EE1013 EH0010 EK020[12]",
    r"无法分配内存"
    r"|defaultcpuallocator|cannot allocate memory|std::bad_alloc|(?<!outof)memoryerror\b"
    r"|killed by signal: killed|node running low on memory|killed due to memory pressure",
)
CARD_MEMORY = _cause(
    "out_of_memory",
    Phrase(
        "Use a smaller batch, model or cache, or more cards. HCCL_BUFFSIZE counts too. If little was "
        "in use, look for another process on the card."
    ),
    "EL0004 EI0007 EI0011 207001 207018 200000 MIE05E01000A MIE05E000005",
    r"npu out of memory|driver error:out of memory|outofmemoryerror|memory not enough"
    r"|memory isn't enough|malloc device memory failed|no available memory for the cache blocks"
    r"|more than total mem size|allocate memory failed"
    r"|larger than the available kv cache memory",
)
_cause(
    "storage",
    Phrase("Free some room on that file system, or repair its mount."),
    "EK0204 300000",
    r"设备上没有空间|超出磁盘限额|只读文件系统"  # as glibc says them in Chinese
    r"|no space left on d|not enough (free )?disk space|disk quota exceeded"
    r"|read-only file system|stale (nfs )?file handle"
    r"|input/output error|transport endpoint is not connected|pytorchstreamwriter failed|unexpected pos 0+ vs"
    r"|no locks available|file write failed",
)
_cause(
    "configuration",
    Phrase(
        "The process asked for a card that it cannot see. Match the ranks of a pod to its NPUs, and "
        "count ASCEND_RT_VISIBLE_DEVICES from 0 inside a container."
    ),
    "107001 207004 200002 EL0002",
    r"invalid device (id|ordinal)|equal to the number of visible devices|failed to infer device type"
    r"|reason=\[?device id error",
)
_cause(
    "configuration",
    Phrase("Mount the node's driver, and source CANN's and NNAL's set_env.sh before the start."),
    phrase=r"cannot open shared object file|error while loading shared libraries",
)
_PACKAGES = _cause(
    "version_mismatch",
    Phrase("Install the packages in the versions that this CANN and this framework need."),
    "E40020 EC0010",
    r"undefined symbol|version `(glibc|cxxabi)|cannot import name|not in libopapi|numpy 0\.0 release"
    r"|numpy\.dtype size changed|compiled using numpy|does not recognize this architecture"
    r"|module '(torch|numpy|transformers|vllm|mindspore|acl)[\w.]*' has no attribute"
    r"|'_opnamespace' .{0,40} has no attribute|is required for a normal functioning",
)
_SAMPLES = _cause(
    "data",
    Phrase("Find the sample or the file that the error names, and check it against the model and its tokenizer."),
    phrase=r"index out of range in (dimension|self)|exceeds bounds|jsondecodeerror|unicodedecodeerror"
    r"|unpicklingerror|unidentifiedimageerror|image file is truncated|arrowinvalid|datasetgenerationerror"
    r"|while deserializing header|pytorchstreamreader failed|badg?zipfile|ran out of input"
    r"|compressed file ended before|tarfile\.readerror|pandas\.errors\.(parser|emptydata)error"
    r"|image decode failed|failed to read the checkpoint file|mindrecord file header|target 0+ is out of bounds",
)
_cause(
    "configuration",
    Phrase("This card or this CANN does not offer that type or feature. Choose another."),
    "207000 207021 200001 200006 100026 EE100[56] EE1016 EH0006 EH0011 EL0014 EI0010 EZ0501 EZ300[23] EZ9010",
    r"not implemented for dt_|dtype support list|soc version.{0,30}(unsupported|not support)|unsupported soc",
)
_cause(
    "configuration",
    Phrase("Give the container the permission or the limit that the error names."),
    "EL0007 EE1021 EK0203 207006 ERR0.012",
    r"permission denied|permissionerror|too many open files|can't start new thread",
)
_cause("user_code", Phrase("Correct the argument of the collective call that the error names."), "EI0003")
_cause(
    "user_code",
    Phrase("An operator read or wrote outside its memory. Run again with ASCEND_LAUNCH_BLOCKING=1 to find it."),
    "50704[2-5]",
    r"address of the \w+ instruction is out of range",
    hardware=None,  # a damaged address looks the same, and only the card's own log tells
)
_cause(
    "card",
    Phrase(
        "A core found a bit error in one of its own buffers. A race in an operator causes that too, "
        "so run the job on another card first. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    phrase=r"multi.?bit ecc( error occur|\.)",
    hardware=None,
)

# These may say that they timed out, but what they waited for is no rank.
_broad(
    "configuration",
    Phrase("The job cannot reach a model hub or another web service. Give it local files or a mirror."),
    phrase=r"huggingface\.co|localentrynotfounderror|hfvalidationerror|httpsconnectionpool",
)
_broad(
    "data",
    Phrase("The data loader delivered nothing in time. Look for slow storage, or a sample that blocks it."),
    phrase=r"dataloader timed out|op_name=\S*getnext",
)
_broad(
    "storage",
    Phrase("A file system did not answer. Check its server and its mount."),
    phrase=r"connection timed out: '/",
)

TIME_OUT = _wait(
    "EI0002 EI0006 EI0009 EI0013 EI0015 hccl:(9|21)",
    r"fftsplus task timeout|(task|ffts\+) run failed(?!, device_id)|get socket timeout|establish timeout"
    r"|\| (time out|no connect) +\||connected p0p timeout|transport init error|type:notify wait"
    r"|cqe err(or)? status|receive msg length from fdhandle failed|failed to connect agent"
    r"|collective operation timeout|timed out node|kernel_name=aiv_|runaicpurpcsrvlaunch",
)

_broad(
    "configuration",
    Phrase(
        "The process could not open its card. Check that the container has the card and the driver, "
        "and that no other container holds it."
    ),
    "507033 E39002",
    hardware=None,
)
_broad(
    "device_busy",
    Phrase(
        "The process could not read its card's model. That happens when another container holds the "
        "card, or when the driver is not mounted."
    ),
    "507008",
)
NO_CARD = _broad(
    "card",
    Phrase(
        "The driver finds the card absent or abnormal. Read `npu-smi info` on its host. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "EL0001",
    hardware=True,
)
_broad(
    "card",
    Phrase(
        "The host could not reach the card's own system. Read its health, and reset it. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "E30005 E3900[4579]",
    hardware=None,
)
KERNEL = _broad(
    "user_code",
    Phrase(
        "An operator failed on the card, which is nearly always software. Run again with "
        "ASCEND_LAUNCH_BLOCKING=1 to find it. Suspect the card only if it fails on the same one each "
        "time."
    ),
    "50701[568] 50703[56] 507049 507050",
    r"(aicore|aivec|aivector|vector core|aicpu)( error)? exception|exception of (fftsplus )?ai\w+ error",
    hardware=None,
)
FAILED_COPY = _add(
    Role.WAIT,
    "unknown",
    Phrase(
        "A copy between cards failed. Memory that was freed or too short, a peer's end and a bad link "
        "all cause that. {test_the_node}",
        test_the_node=TEST_THE_NODE,
    ),
    "EI0012",
    r"there is a sdma error",
)
_wait("EE1002 EI9999 107019 107020 50704[678] 507057 507904 ERR0.011 MIE05E01001B", r"task run failed")
_broad(
    "version_mismatch",
    Phrase("CANN has no kernel for this operator. Install the kernels package that matches this card and this CANN."),
    "561103 561003 100024 100029 EE1014",
    r"cannot find bin of op|parse dynamic kernel config|does not ha\w+ any binary",
)
_broad(
    "out_of_memory",
    Phrase("The card has run out of memory, streams or events. Use fewer graphs or communicators, or a smaller batch."),
    "EL000[689] EL001[0-3] EE1023 20700[5789] 20701[01] ERR0.006 hccl:(3|24)",
)
_broad("port_in_use", Phrase("Another process holds a card or one of HCCL's ports. End it, and wait 10 s."), "hccl:7")
_broad("configuration", Phrase("HCCL does not offer this call on this hardware or with these settings."), "hccl:5")
_broad(
    "user_code",
    Phrase("Correct the call at the end of the traceback. An operator refuses its arguments."),
    r"EZ1001 EZ0\d{3} E[567](?!9999)\d{4} 16100[12] ERR0.00[1237]",
)
_broad(
    "user_code",
    Phrase("The process crashed in native code. The stack below this line in its log shows where."),
    phrase=r"fatal python error: (segmentation|illegal|floating)",
    hardware=None,
)
_add(
    Role.ECHO,
    "unknown",
    NEXT_TIME,
    phrase=r"childfailederror|signalexception|keyboardinterrupt|systemexit|calledprocesserror|cancellederror"
    r"|engine core initialization failed|workerproc initialization failed|enginedeaderror"
    r"|engine process failed to start|distributed job exited with exception|main process disappeared"
    r"|processexitedexception|actordiederror|rayactorerror|died unexpectedly|executor failed"
    r"|please check the stack trace above|failed to init endpoint|scheduler is dead|worker failed with error"
    r"|fatal python error: aborted|trainingfailederror",
)
UNDECIDED = _add(
    Role.WAIT,
    "unknown",
    Phrase(
        "An operator never ended, or HCCL refused a call. Either can follow from another rank's failure. {next_time}",
        next_time=NEXT_TIME,
    ),
    "507014 507017 507034 E30008 hccl:[12]",
)
NO_MESH = _add(
    Role.WAIT,
    "configuration",
    Phrase("The ranks cannot reach each other's hosts. Set GLOO_SOCKET_IFNAME to the interface that joins them."),
    phrase=r"connectfullmesh failed.*(no error|connection refused|unreachable)",
    hardware=None,
)
NO_ANSWER = _wait(
    r"hccl:\d+ ERR02200",
    r"timed? ?out\b(?![='\"])|times out|timeouterror|connection (reset|closed|refused)|broken ?pipe"
    r"|eoferror|dist(network|store)error|rendezvous\w+error|failed to recv|hccl error in"
    r"|no route to host|failed to pass monitoredbarrier|connectfullmesh failed"
    r"|working operator name is hccl",
)
_broad("out_of_memory", CARD_MEMORY.advice, phrase=r"out of memory")
_broad(
    "version_mismatch",
    Phrase("The package is installed, but this version lacks that module. Install the one that the program needs."),
    phrase=r"no module named '(torch|torch_npu|numpy|transformers|vllm|mindspore|megatron|deepspeed|triton)\.",
)
MISSING_PACKAGE = _broad(
    "configuration",
    Phrase("Install the missing package in the image, or correct PYTHONPATH."),
    phrase=r"modulenotfounderror|no module named|command not found",
)
SETTING = _broad(
    "configuration",
    Phrase("Correct the setting that the error names."),
    r"E2100[12] E40003 E40023 EH000[34] EO000[1-4] 107009 MIE05E00000[013]",
    r"is not divisible by|must be divisible by|name or service not known|validation errors? for \w+config"
    r"|is greater than the derived max_model_len|exceeds the total number of available"
    # A refusal that names an option or a variable to set, or a feature that is not offered.
    r"|^(value|assertion)error:.*( `?--[a-z]{2}|\b(please|must|should|then) (be )?(set|specify|enable)\b"
    r"|environment variable|not supported|(not|n't) support)|^notimplementederror: \w",
)
# Once a task has failed on the card, later calls refuse sound arguments too.
FAILED_TASK = _broad("unknown", _INNER_ERROR, "507001 50701[1-3] 507899 507901")
_broad(
    "user_code",
    Phrase(
        "CANN refuses an argument, or cannot compile an operator. Run again with "
        "ASCEND_LAUNCH_BLOCKING=1 to find the call."
    ),
    r"E[EHKP](?!9999)\d{4} E[1249ABF](?!9999)\d{4} EL0003 E39001 10[07]0\d\d",
)
INNER = _broad(
    "unknown",
    _INNER_ERROR,
    r"E[A-Z0-9]\d{4} [25]\d{5} MIE\w+",
    r"inner error is reported as above|launch kernel failed|stream synchronize failed|sync stream failed",
)
MISFIT = _broad("version_mismatch", _PACKAGES.advice)
BAD_DATA = _broad("data", _SAMPLES.advice)
EXCEPTION = _broad("user_code", Phrase("Correct the program at the end of the traceback, or the input that it names."))


@functools.lru_cache(maxsize=1024)
def signature_of_code(code: str) -> Signature | None:
    return next((one for one in SIGNATURES if one.codes and one.codes.fullmatch(code)), None)


def signature_of_phrase(shape: str) -> Signature | None:
    lowered = shape.lower()
    return next((one for one in SIGNATURES if one.phrase and one.phrase.search(lowered)), None)


def site_signatures(given: Sequence[Mapping[str, Any]]) -> list[Signature]:
    """They come before ours, and are matched against the line as it was written."""
    if len(given) > MOST_SITE_SIGNATURES:
        raise InputError(f"signatures has {len(given)} entries. Give {MOST_SITE_SIGNATURES} at most.")
    signatures = []
    for position, entry in enumerate(given):
        where = f"signatures[{position}]"
        if entry["kind"] not in KINDS:
            raise InputError(f"{where}.kind is {entry['kind']!r}. Choose from: {', '.join(KINDS)}.")
        advice = entry.get("advice") or tr("This matches one of your site's signatures.")
        pattern = _compiled(entry["pattern"], f"{where}.pattern")
        order = position - len(given)
        signatures.append(Signature(order, Role.CAUSE, entry["kind"], entry.get("hardware"), advice, None, pattern))
    return signatures


def _compiled(pattern: str, where: str) -> Pattern[str]:
    if len(pattern) > _LONGEST_SITE_PATTERN:
        raise InputError(f"{where} has {len(pattern)} characters. Shorten it to {_LONGEST_SITE_PATTERN}.")
    try:
        compiled = re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"{where} is not a regular expression: {error}. Escape special characters.") from None
    if compiled.search(""):
        raise InputError(f"{where} matches every line. Give the text of the error.")
    return compiled
